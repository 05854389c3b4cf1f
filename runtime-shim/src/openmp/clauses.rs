//! Finds the clause for which the runtime allocates or copies.

use super::abi::{Arrays, map};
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
    /// program's, unless it is a pointer that a lambda has captured.
    #[inline(always)]
    pub fn is_looked_up(&self) -> bool {
        const CAPTURED: u64 = map::LITERAL | map::POINTER_AND_OBJECT;
        self.bits & (map::PRIVATE | map::ATTACH) == 0
            && self.bits & CAPTURED != map::LITERAL
            && self.begin != 0
    }
}

/// The clauses of the construct in progress, and those that its mappers have added.
#[derive(Default)]
pub struct Clauses {
    arrays: Option<Arrays>,
    written: usize,
    components: Vec<Clause>,
    /// The clause whose mapper added the last component.
    owner: Option<Clause>,
    /// By start address, and by size unless that is None: the first clause of each kind.
    index: FxHashMap<(usize, Option<u64>), Firsts>,
    indexed: usize,
}

/// One that sends, one that fetches, and any.
type Firsts = [Option<u32>; 3];

impl Clauses {
    /// # Safety
    /// The arrays have `count` items, and last until the next reset or the end of the construct.
    #[inline(always)]
    pub unsafe fn reset(&mut self, arrays: Option<Arrays>, count: usize) {
        (self.arrays, self.written) = (arrays, count);
        self.components.clear();
        if self.indexed > 0 {
            // Clearing a table costs its capacity, which one large construct must not set for good.
            self.index.clear();
            self.index.shrink_to(4 * std::mem::take(&mut self.indexed));
        }
    }

    #[inline(always)]
    pub fn are_known(&self) -> bool {
        self.arrays.is_some()
    }

    /// The runtime does not say for which clause it runs a mapper, but the first component lies in
    /// that clause's data, and those after it may lie anywhere.
    pub fn add(&mut self, component: Clause) {
        let holds = |clause: &Clause| (component.begin.wrapping_sub(clause.begin) as u64) < clause.size;
        let current = self.owner.filter(|_| !self.components.is_empty());
        let has_mapper = |i: &usize| {
            // SAFETY: the index is within the arrays, which `reset` was promised.
            self.arrays
                .is_some_and(|arrays| !arrays.mappers.is_null() && unsafe { *arrays.mappers.add(*i) } != 0)
        };
        let another = || (0..self.written).filter(has_mapper).map(|i| self.get(i)).find(holds);
        self.owner = current.filter(holds).or_else(another).or(current);
        self.components
            .push(Clause { owner: self.owner.map_or(std::ptr::null(), |owner| owner.name), ..component });
    }

    /// The clause that starts at `address`. Where several do, as a structure and its first member,
    /// it is the first with this size and `direction` bit.
    #[inline(always)]
    pub fn starting_at(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let fit = |clause: &Clause| {
            u8::from(clause.holds_data())
                * (1 + 2 * u8::from(clause.size == size) + u8::from(clause.bits & direction != 0))
        };
        let count = self.written + self.components.len();
        if count > FEW {
            return self.look_up(address, size, direction);
        }
        let mut best = (0, None);
        for clause in (0..count).map(|i| self.get(i)).filter(|clause| clause.begin == address) {
            if fit(&clause) > best.0 {
                best = (fit(&clause), Some(clause));
            }
        }
        best.1
    }

    /// The strided sections that may hold `address`. Their clauses point to lists of strides, so
    /// only their bases tell.
    pub fn strided(&self, address: usize, direction: u64) -> impl Iterator<Item = Clause> {
        let bits = map::NON_CONTIGUOUS | direction;
        let before =
            move || self.written().filter(move |clause| clause.bits & bits == bits && clause.base <= address);
        let nearest = before().map(|clause| clause.base).max();
        before().filter(move |clause| Some(clause.base) == nearest)
    }

    /// The clause whose pointer lies at `address`, and gets a place on the device of its own.
    pub fn with_pointer_at(&self, address: usize) -> Option<Clause> {
        self.written().find(|clause| clause.bits & map::POINTER_AND_OBJECT != 0 && clause.base == address)
    }

    /// The clauses that may be the Fortran descriptor of this data, the likeliest first. flang maps a
    /// descriptor's first word, which points to the data, apart from the rest.
    pub fn descriptors_of(&self, data: Clause) -> impl Iterator<Item = Clause> {
        let from = move |start: usize| {
            (0..self.written).rev().map(|i| self.get(i)).filter(move |clause| clause.begin == start)
        };
        [data.begin, data.base]
            .into_iter()
            .flat_map(move |pointer| from(pointer.wrapping_add(8)).chain(from(pointer)))
    }

    /// The small `firstprivate` variables, which the runtime sends in one buffer.
    pub fn packed(&self) -> impl Iterator<Item = Clause> {
        const PACKED_UP_TO: u64 = 1024;
        let firstprivate = map::PRIVATE | map::TO;
        self.written().filter(move |clause| {
            clause.bits & (firstprivate | map::LITERAL) == firstprivate && clause.size <= PACKED_UP_TO
        })
    }

    #[inline(always)]
    pub fn looked_up(&self) -> impl Iterator<Item = Clause> {
        (0..self.written + self.components.len()).map(|i| self.get(i)).filter(Clause::is_looked_up)
    }

    #[inline(always)]
    pub fn has_components(&self) -> bool {
        !self.components.is_empty()
    }

    fn written(&self) -> impl Iterator<Item = Clause> {
        (0..self.written).map(|i| self.get(i))
    }

    #[inline(never)]
    fn look_up(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let count = self.written + self.components.len();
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
        match &self.arrays {
            // SAFETY: the index is within the arrays, which `reset` was promised.
            Some(arrays) if i < self.written => unsafe {
                Clause {
                    base: *arrays.bases.add(i),
                    begin: *arrays.begins.add(i),
                    size: *arrays.sizes.add(i),
                    bits: *arrays.types.add(i),
                    name: if arrays.names.is_null() { std::ptr::null() } else { *arrays.names.add(i) },
                    owner: std::ptr::null(),
                }
            },
            _ => self.components[i - self.written],
        }
    }
}
