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
}

/// The clauses of the construct in progress, and those that its mappers have added.
#[derive(Default)]
pub struct Clauses {
    arrays: Option<Arrays>,
    written: usize,
    components: Vec<Clause>,
    /// By start address, the last clause indexed; and for each clause, the one before it there.
    last_at: FxHashMap<usize, u32>,
    previous: Vec<Option<u32>>,
}

impl Clauses {
    /// # Safety
    /// The arrays have `count` items, and last until the next reset or the end of the construct.
    #[inline(always)]
    pub unsafe fn reset(&mut self, arrays: Option<Arrays>, count: usize) {
        (self.arrays, self.written) = (arrays, count);
        self.components.clear();
        if !self.previous.is_empty() {
            // Clearing a table costs its capacity, which one large construct must not set for good.
            self.last_at.clear();
            self.last_at.shrink_to(4 * self.previous.len());
            self.previous.clear();
        }
    }

    #[inline(always)]
    pub fn are_known(&self) -> bool {
        self.arrays.is_some()
    }

    pub fn add(&mut self, component: Clause) {
        self.components.push(component);
    }

    /// The clause that starts at `address`. Where several do, as a structure and its first member,
    /// it is the first with this size and `direction` bit.
    #[inline(always)]
    pub fn starting_at(&mut self, address: usize, size: u64, direction: u64) -> Option<Clause> {
        let fit = |clause: &Clause| {
            let holds_data = clause.bits & (map::LITERAL | map::ATTACH) == 0;
            u8::from(holds_data)
                * (1 + 2 * u8::from(clause.size == size) + u8::from(clause.bits & direction != 0))
        };
        let count = self.written + self.components.len();
        if count > FEW {
            return self.indexed(address, count).filter(|clause| fit(clause) > 0).max_by_key(fit);
        }
        let mut best = (0, None);
        for clause in (0..count).map(|i| self.get(i)).filter(|clause| clause.begin == address) {
            if fit(&clause) > best.0 {
                best = (fit(&clause), Some(clause));
            }
        }
        best.1
    }

    /// The strided section that holds `address`. Its clause points to a list of strides, so only
    /// its base tells.
    pub fn strided(&self, address: usize) -> Option<Clause> {
        self.written()
            .filter(|clause| clause.bits & map::NON_CONTIGUOUS != 0 && clause.base <= address)
            .max_by_key(|clause| clause.base)
    }

    /// The clause whose pointer lies at `address`, and gets a place on the device of its own.
    pub fn with_pointer_at(&self, address: usize) -> Option<Clause> {
        self.written().find(|clause| clause.bits & map::POINTER_AND_OBJECT != 0 && clause.base == address)
    }

    /// The small `firstprivate` variables, which the runtime sends in one buffer.
    pub fn packed(&self) -> impl Iterator<Item = Clause> {
        const PACKED_UP_TO: u64 = 1024;
        let firstprivate = map::PRIVATE | map::TO;
        self.written().filter(move |clause| {
            clause.bits & (firstprivate | map::LITERAL) == firstprivate && clause.size <= PACKED_UP_TO
        })
    }

    fn written(&self) -> impl Iterator<Item = Clause> {
        (0..self.written).map(|i| self.get(i))
    }

    /// The clauses at an address, last first.
    #[inline(never)]
    fn indexed(&mut self, address: usize, count: usize) -> impl Iterator<Item = Clause> {
        for i in self.previous.len()..count {
            let before = self.last_at.insert(self.get(i).begin, i as u32);
            self.previous.push(before);
        }
        let this = &*self;
        std::iter::successors(this.last_at.get(&address).copied(), |i| this.previous[*i as usize])
            .map(|i| this.get(i as usize))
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
                }
            },
            _ => self.components[i - self.written],
        }
    }
}
