//! What GCC and libgomp agree on, from GCC 6 to 16.

use super::peek::{peek, peek_all};
use offscope_trace::event::MapType;
use std::ffi::CStr;

/// The device of a construct without a `device` clause, and `omp_default_device`.
pub const DEFAULT_DEVICES: [i32; 2] = [-1, -5];
pub const NOWAIT: u32 = 1;
pub const EXIT_DATA: u32 = 2;
/// The kind of a word that is passed on as it is.
pub const LITERAL: u16 = 13;
/// The size of a clause with an iterator. Its address is that of a count, and that many addresses with their sizes.
const ITERATED: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Entry {
    Region,
    DataBegin,
    DataEnd,
    Update,
    EnterData,
    ExitData,
    Routine(&'static CStr),
}

impl Entry {
    pub fn symbol(self) -> &'static CStr {
        match self {
            Self::Region => c"GOMP_target_ext",
            Self::DataBegin => c"GOMP_target_data_ext",
            Self::DataEnd => c"GOMP_target_end_data",
            Self::Update => c"GOMP_target_update_ext",
            Self::EnterData | Self::ExitData => c"GOMP_target_enter_exit_data",
            Self::Routine(symbol) => symbol,
        }
    }

    /// What the programmer wrote.
    pub fn label(self, nowait: bool) -> String {
        match (self, nowait) {
            (Self::Region, false) => "target",
            (Self::Region, true) => "target nowait",
            (Self::DataBegin, _) => "target data (enter)",
            (Self::DataEnd, _) => "target data (exit)",
            (Self::Update, false) => "target update",
            (Self::Update, true) => "target update nowait",
            (Self::EnterData, false) => "target enter data",
            (Self::EnterData, true) => "target enter data nowait",
            (Self::ExitData, false) => "target exit data",
            (Self::ExitData, true) => "target exit data nowait",
            (Self::Routine(symbol), _) => return symbol.to_string_lossy().into_owned(),
        }
        .into()
    }

    /// How the construct holds its data: one of the bits of `MapType` for that, or none.
    pub fn hold(self) -> u16 {
        match self {
            Self::Region => MapType::REGION | MapType::ARGUMENT,
            Self::DataBegin | Self::EnterData => MapType::ENTER,
            Self::DataEnd | Self::ExitData => MapType::EXIT,
            Self::Update | Self::Routine(_) => 0,
        }
    }
}

/// The clauses of a construct, as parallel arrays.
#[derive(Clone, Copy, Default)]
pub struct Clauses<'a> {
    pub addresses: &'a [usize],
    pub sizes: &'a [usize],
    /// The kind of map, under the logarithm of the alignment.
    pub kinds: &'a [u16],
}

impl<'a> Clauses<'a> {
    /// # Safety
    /// The arrays have `count` items. libgomp writes to the first, so this is not used once it is called.
    #[inline(always)]
    pub unsafe fn new(count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16) -> Self {
        use std::slice::from_raw_parts as slice;
        // SAFETY: as the caller promises. Without clauses the pointers are null.
        unsafe {
            match count {
                0 => Self::default(),
                _ => Self {
                    addresses: slice(addresses, count),
                    sizes: slice(sizes, count),
                    kinds: slice(kinds, count),
                },
            }
        }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Clause> + 'a {
        let all = self.addresses.iter().zip(self.sizes).zip(self.kinds);
        all.map(|((&address, &size), &kind)| {
            let (role, map_type) = KINDS[usize::from(kind as u8)];
            let role = if size == ITERATED && role == Role::Data { Role::Iterated } else { role };
            Clause { address, size, role, map_type, alignment: 1 << (kind >> 8 & 31) }
        })
    }

    /// Visits what libgomp maps, with the index of its clause. That is each item of an iterator.
    #[inline(always)]
    pub fn each_map(self, mut visit: impl FnMut(usize, Clause)) {
        for (index, clause) in self.iter().enumerate() {
            if clause.size == ITERATED {
                self.items_of(clause).into_iter().for_each(|item| visit(index, item));
            } else {
                visit(index, clause);
            }
        }
    }

    /// For a pointer, that size may also be a distance of -1.
    #[cold]
    fn items_of(self, clause: Clause) -> Vec<Clause> {
        const MOST_ITEMS: usize = 1 << 24;
        let role = match clause.role {
            Role::Iterated => Role::Data,
            Role::Pointer | Role::Attached if self.iter().any(|other| other.role == Role::Iterated) => {
                clause.role
            }
            _ => return vec![clause],
        };
        let count = peek(clause.address).filter(|count| *count <= MOST_ITEMS);
        let words = count.and_then(|count| peek_all(clause.address + size_of::<usize>(), 2 * count));
        let item = |&[address, size]: &[usize; 2]| Clause { address, size, role, ..clause };
        words.unwrap_or_default().as_chunks().0.iter().map(item).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Clause {
    pub address: usize,
    /// For a pointer, how far behind its target the mapped section begins.
    pub size: usize,
    pub alignment: usize,
    pub role: Role,
    pub map_type: MapType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// The data of an iterator.
    Iterated,
    /// A `firstprivate` variable that does not fit a word.
    Private,
    /// Data that is only looked up: what a pointer points to, or an empty section.
    Sought,
    /// `use_device_ptr` or `use_device_addr`.
    Exposed,
    /// A structure, of which the next `size` clauses map members.
    Structure,
    /// The descriptor of a Fortran array.
    Descriptor,
    /// A pointer that gets a place on the device, unless it lies in a descriptor.
    Pointer,
    /// A pointer that is redirected on the device, if it lies in data there.
    Attached,
    /// A value of the program's, or a kind that is not known.
    Other,
}

static KINDS: [(Role, MapType); 256] = {
    let mut kinds = [(Role::Other, MapType(0)); 256];
    let mut kind = 0;
    while kind < kinds.len() {
        kinds[kind] = meaning(kind as u8);
        kind += 1;
    }
    kinds
};

/// Reads an `enum gomp_map_kind`.
const fn meaning(kind: u8) -> (Role, MapType) {
    const SPECIAL: u8 = 0xfc;
    const IMPLICIT: u8 = 0x60;
    let (kind, implicit) =
        if kind & SPECIAL == IMPLICIT { (kind & !IMPLICIT, MapType::IMPLICIT) } else { (kind, 0) };
    let ways = if kind & 1 != 0 { MapType::TO } else { 0 } | if kind & 2 != 0 { MapType::FROM } else { 0 };
    let (role, bits) = match kind {
        0..=3 => (Role::Data, ways),
        // The second are `always, present`.
        0x11..=0x13 | 0x95..=0x97 => (Role::Data, ways | MapType::ALWAYS),
        // `present` and `release`.
        0x06 | 0x17 => (Role::Data, 0),
        0x07 => (Role::Data, MapType::DELETE),
        0x0c => (Role::Private, MapType::PRIVATE | MapType::TO),
        0x0f => (Role::Sought, 0),
        0x1f => (Role::Sought, MapType::DELETE),
        0x0e | 0x10 => (Role::Exposed, MapType::EXPOSED),
        0x1c | 0x5c => (Role::Structure, 0),
        0x05 => (Role::Descriptor, 0),
        0x04 | 0x1e => (Role::Pointer, 0),
        0x1d | 0x50..=0x52 => (Role::Attached, 0),
        _ => (Role::Other, 0),
    };
    (role, MapType(MapType::CLAUSE | bits | implicit))
}

/// The teams and the thread limit that a region asks for. Zero leaves the choice to the runtime.
///
/// # Safety
/// `arguments` is null, or the compiler's list, which ends with a zero.
pub unsafe fn launch_bounds(mut arguments: *const isize) -> (u32, u32) {
    const VALUE_FOLLOWS: isize = 0x80;
    const TEAMS: isize = 0x100;
    const THREAD_LIMIT: isize = 0x200;
    /// Since GCC 13. Older versions pass 1.
    const NO_TEAMS_CONSTRUCT: isize = -2;
    let mut bounds = (0, 0);
    // SAFETY: as the caller promises.
    let mut next =
        || unsafe { arguments.as_ref().inspect(|_| arguments = arguments.add(1)).map_or(0, |word| *word) };
    while let Some(word) = Some(next()).filter(|word| *word != 0) {
        let value = if word & VALUE_FOLLOWS != 0 { next() } else { word >> 16 };
        match word & 0xffff & !VALUE_FOLLOWS {
            TEAMS if value == NO_TEAMS_CONSTRUCT => bounds.0 = 1,
            TEAMS => bounds.0 = value.try_into().unwrap_or(0),
            THREAD_LIMIT => bounds.1 = value.try_into().unwrap_or(0),
            _ => {}
        }
    }
    bounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launch_bounds_in_each_form() {
        let lists: [(&[isize], _); 4] = [
            (&[-2 << 16 | 0x100, 0x200, 0], (1, 0)),
            (&[4 << 16 | 0x100, 96 << 16 | 0x200, 0], (4, 96)),
            (&[0x180, 70_000, 0x280, 0, 0], (70_000, 0)),
            (&[-1 << 16 | 0x100, 5 << 16 | 0x207, 0], (0, 0)),
        ];
        for (list, bounds) in lists {
            // SAFETY: each list ends with a zero.
            assert_eq!(unsafe { launch_bounds(list.as_ptr()) }, bounds);
        }
    }
}
