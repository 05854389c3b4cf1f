//! Finds the clause for which the runtime allocates or copies.

use super::abi::{Arrays, map};
use crate::spans::Spans;
use rustc_hash::FxHashMap;
use std::ffi::c_char;

/// Up to this many clauses, a search is faster than an index.
const FEW: usize = 16;

#[derive(Clone, Copy)]
pub struct Clause {
    pub base: usize,
    pub begin: usize,
    pub size: u64,
    pub bits: u64,
    pub name: *const c_char,
    /// For a mapper's component, the name of the clause that the mapper expands.
    pub owner: *const c_char,
}

impl Clause {
    #[inline(always)]
    fn holds_data(&self) -> bool {
        self.bits & (map::LITERAL | map::ATTACH) == 0
    }

    /// Whether the runtime seeks its address in the present table. A literal is a value of the
    /// program's, unless it is a pointer that a lambda has captured. A private pointer that is
    /// attached is set to its target on the device.
    #[inline(always)]
    pub fn is_looked_up(&self) -> bool {
        const CAPTURED: u64 = map::LITERAL | map::POINTER_AND_OBJECT;
        (self.bits & map::PRIVATE == 0) == (self.bits & map::ATTACH == 0)
            && self.bits & CAPTURED != map::LITERAL
            && self.begin != 0
    }
}

/// The clauses that the compiler has passed.
#[derive(Clone, Copy, Default)]
struct Written {
    arrays: Option<Arrays>,
    count: usize,
}

impl Written {
    #[inline(always)]
    fn get(&self, i: usize) -> Option<Clause> {
        // SAFETY: the index is within the arrays, which `reset` was promised.
        self.arrays.as_ref().filter(|_| i < self.count).map(|arrays| unsafe {
            Clause {
                base: *arrays.bases.add(i),
                begin: *arrays.begins.add(i),
                size: *arrays.sizes.add(i),
                bits: *arrays.types.add(i),
                name: if arrays.names.is_null() { std::ptr::null() } else { *arrays.names.add(i) },
                owner: std::ptr::null(),
            }
        })
    }

    #[inline(always)]
    fn begins(&self) -> &[usize] {
        // SAFETY: as in `get`. Without clauses the pointer may be null.
        self.arrays
            .filter(|_| self.count > 0)
            .map_or(&[], |arrays| unsafe { std::slice::from_raw_parts(arrays.begins, self.count) })
    }

    fn numbered(&self) -> impl Iterator<Item = (usize, Clause)> {
        (0..self.count).filter_map(|i| Some((i, self.get(i)?)))
    }

    fn has_mapper(&self, i: usize) -> bool {
        let mappers =
            self.arrays.map(|arrays| arrays.mappers).filter(|mappers| !mappers.is_null() && i < self.count);
        // SAFETY: as in `get`.
        mappers.is_some_and(|mappers| unsafe { *mappers.add(i) } != 0)
    }
}

/// Which of the written clauses to list, and by what address.
#[derive(Clone, Copy)]
enum Listing {
    Begins,
    Pointers,
    Strided,
    Packed,
}

impl Listing {
    fn address(self, clause: Clause) -> Option<usize> {
        const PACKED_UP_TO: u64 = 1024;
        let has = |bits: u64| clause.bits & bits != 0;
        match self {
            Self::Begins => Some(clause.begin),
            Self::Pointers => has(map::POINTER_AND_OBJECT).then_some(clause.base),
            Self::Strided => has(map::NON_CONTIGUOUS).then_some(clause.base),
            Self::Packed => {
                let is_sent = has(map::PRIVATE) && has(map::TO | map::ATTACH) && !has(map::LITERAL);
                (is_sent && clause.size <= PACKED_UP_TO).then_some(0)
            }
        }
    }
}

/// The clauses of the construct in progress, and those that its mappers have added.
#[derive(Default)]
pub struct Clauses {
    written: Written,
    components: Vec<Clause>,
    /// The clause whose mapper added the last component.
    owner: Option<Clause>,
    /// The data of the clauses that have mappers, once there is a component.
    with_mappers: Spans,
    /// By start address, and by size unless that is None: the first clause of each kind.
    index: FxHashMap<(usize, Option<u64>), Firsts>,
    indexed: usize,
    /// By [`Listing`]: sorted addresses with their clauses. Each is made when a construct first needs it.
    lists: [Vec<(usize, usize)>; 4],
    is_listed: [bool; 4],
}

/// One that sends, one that fetches, and any.
type Firsts = [Option<u32>; 3];

impl Clauses {
    /// # Safety
    /// The arrays have `count` items, and last until the next reset or the end of the construct.
    #[inline(always)]
    pub unsafe fn reset(&mut self, arrays: Option<Arrays>, count: usize) {
        (self.written, self.is_listed) = (Written { arrays, count }, Default::default());
        self.components.clear();
        if self.indexed > 0 {
            // Clearing a table costs its capacity, which one large construct must not set for good.
            self.index.clear();
            self.index.shrink_to(4 * std::mem::take(&mut self.indexed));
        }
    }

    #[inline(always)]
    pub fn are_known(&self) -> bool {
        self.written.arrays.is_some()
    }

    /// The runtime does not say for which clause it runs a mapper, but the first component lies in
    /// that clause's data, and those after it may lie anywhere.
    pub fn add(&mut self, component: Clause) {
        let holds = |clause: &Clause| (component.begin.wrapping_sub(clause.begin) as u64) < clause.size;
        let current = self.owner.filter(|_| !self.components.is_empty());
        let (written, with_mappers) = (&self.written, &mut self.with_mappers);
        if self.components.is_empty() {
            let clauses = written.numbered().filter(|(i, _)| written.has_mapper(*i));
            with_mappers.fill(clauses.map(|(i, clause)| (clause.begin, clause.size as usize, i)));
        }
        let another = || written.get(with_mappers.holding(component.begin).min()?);
        self.owner = current.filter(holds).or_else(another).or(current);
        self.components
            .push(Clause { owner: self.owner.map_or(std::ptr::null(), |owner| owner.name), ..component });
    }

    /// The clause that starts at `address`. Where several do, as a structure and its first member,
    /// it is the first with this size and `direction` bit.
    #[inline(always)]
    pub fn starting_at(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let begins = self.written.begins();
        let first = if begins.len() > FEW { None } else { begins.iter().position(|begin| *begin == address) };
        let first = first.and_then(|i| self.written.get(i));
        first
            .filter(|clause| clause.holds_data() && clause.size == size && clause.bits & direction != 0)
            .or_else(|| self.search(address, size, direction))
    }

    /// The strided sections that may hold `address`. Their clauses point to lists of strides, so
    /// only their bases tell.
    pub fn strided(&mut self, address: usize, direction: u64) -> impl Iterator<Item = Clause> {
        let mut below = self
            .up_to(Listing::Strided, address)
            .filter(move |clause| clause.bits & direction != 0)
            .peekable();
        let nearest = below.peek().map(|clause| clause.base);
        below.take_while(move |clause| Some(clause.base) == nearest)
    }

    /// Whether a clause's pointer lies at `address`, and gets a place on the device of its own.
    pub fn has_pointer_at(&mut self, address: usize) -> bool {
        self.up_to(Listing::Pointers, address).next().is_some_and(|clause| clause.base == address)
    }

    /// The written clauses that start at `address`, the last first.
    pub fn all_at(&mut self, address: usize) -> impl Iterator<Item = Clause> {
        self.up_to(Listing::Begins, address).take_while(move |clause| clause.begin == address)
    }

    /// The small `firstprivate` variables, which the runtime sends in one buffer.
    pub fn packed(&mut self) -> impl Iterator<Item = Clause> {
        self.up_to(Listing::Packed, 0)
    }

    #[inline(always)]
    pub fn looked_up(&self) -> impl Iterator<Item = Clause> {
        (0..self.written.count + self.components.len()).map(|i| self.get(i)).filter(Clause::is_looked_up)
    }

    #[inline(always)]
    pub fn has_components(&self) -> bool {
        !self.components.is_empty()
    }

    /// The clauses that are listed at an address or below, the nearest first.
    fn up_to(&mut self, listing: Listing, address: usize) -> impl Iterator<Item = Clause> {
        let (written, list) = (&self.written, &mut self.lists[listing as usize]);
        if !std::mem::replace(&mut self.is_listed[listing as usize], true) {
            list.clear();
            list.extend(written.numbered().filter_map(|(i, clause)| Some((listing.address(clause)?, i))));
            list.sort_unstable();
        }
        list[..list.partition_point(|(listed, _)| *listed <= address)]
            .iter()
            .rev()
            .filter_map(|(_, i)| written.get(*i))
    }

    #[inline(never)]
    fn search(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let count = self.written.count + self.components.len();
        if count > FEW {
            return self.look_up(address, size, direction);
        }
        let here =
            (0..count).map(|i| self.get(i)).filter(|clause| clause.begin == address && clause.holds_data());
        here.min_by_key(|clause| (clause.size != size, clause.bits & direction == 0))
    }

    fn look_up(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let count = self.written.count + self.components.len();
        for i in std::mem::replace(&mut self.indexed, count)..count {
            let clause = self.get(i);
            for size in [Some(clause.size), None].into_iter().filter(|_| clause.holds_data()) {
                let kinds = [clause.bits & map::TO != 0, clause.bits & map::FROM != 0, true];
                for (first, is_kind) in
                    self.index.entry((clause.begin, size)).or_default().iter_mut().zip(kinds)
                {
                    *first = first.or(is_kind.then_some(i as u32));
                }
            }
        }
        let [to, from, any] =
            *self.index.get(&(address, Some(size))).or_else(|| self.index.get(&(address, None)))?;
        let wanted = to.filter(|_| direction & map::TO != 0).or(from.filter(|_| direction & map::FROM != 0));
        wanted.or(any).map(|i| self.get(i as usize))
    }

    #[inline(always)]
    fn get(&self, i: usize) -> Clause {
        self.written.get(i).unwrap_or_else(|| self.components[i - self.written.count])
    }
}
