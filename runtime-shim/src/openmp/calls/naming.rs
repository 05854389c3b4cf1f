//! Names the data of an operation after its clause.

use super::{Action, Call};
use crate::openmp::abi::{self, map};
use crate::openmp::clauses::Clause;
use crate::openmp::sites::Sites;
use offscope_trace::event::MapType;
use offscope_trace::units::NameId;
use std::ffi::CStr;

impl Call {
    /// Also counts the clauses whose memory changes.
    #[inline(always)]
    pub(super) fn name(
        &mut self,
        sites: &mut Sites,
        action: Action,
        address: usize,
        bytes: u64,
    ) -> (NameId, MapType) {
        if action == Action::Delete || !self.clauses.are_known() {
            self.changed += usize::from(self.hold == MapType::EXIT);
            return Default::default();
        }
        let direction = match action {
            Action::Send => map::TO,
            Action::Fetch => map::FROM,
            _ => map::TO | map::FROM,
        };
        let clause = self.clauses.starting_at(address, bytes, direction);
        let Some(clause) = clause.filter(|clause| !self.is_update || clause.size == bytes) else {
            return self.name_unmatched(sites, action, address, direction);
        };
        let (mut variable, mut map_type) = name_of(sites, clause);
        if variable == NameId::NONE && !clause.name.is_null() {
            variable = self.name_by_descriptor(sites, clause.begin, clause.base);
        }
        if action == Action::Allocate && clause.is_looked_up() {
            self.changed += 1;
            map_type.0 |= self.hold | abi::reach(clause.bits);
        }
        (variable, map_type)
    }

    /// flang maps a descriptor's first word, which points to the data, apart from the rest.
    #[cold]
    fn name_by_descriptor(&mut self, sites: &mut Sites, begin: usize, base: usize) -> NameId {
        let starts = [begin.wrapping_add(8), begin, base.wrapping_add(8), base];
        let name_at = |start| {
            self.clauses
                .all_at(start)
                .map(|descriptor| name_of(sites, descriptor).0)
                .find(|name| *name != NameId::NONE)
        };
        starts.into_iter().find_map(name_at).unwrap_or_default()
    }

    /// Names data that the runtime takes from somewhere other than the start of a clause.
    #[inline(never)]
    fn name_unmatched(
        &mut self,
        sites: &mut Sites,
        action: Action,
        address: usize,
        direction: u64,
    ) -> (NameId, MapType) {
        if self.is_update
            && let Some(name) =
                name_among(sites, self.clauses.strided(address, direction), c"(strided sections)")
        {
            return name;
        }
        let is_new_pack = action == Action::Allocate && !self.clauses.has_pointer_at(address);
        if address != 0 && (is_new_pack || address == self.pack) {
            self.pack = address;
            if let Some(name) = name_among(sites, self.clauses.packed(), c"(firstprivate variables)") {
                return name;
            }
        }
        self.attached = true;
        (sites.label(c"(pointers and runtime data)"), MapType::default())
    }
}

#[inline(always)]
fn name_of(sites: &mut Sites, clause: Clause) -> (NameId, MapType) {
    // SAFETY: the name is the compiler's.
    (unsafe { sites.variable(clause) }, abi::map_type(clause.bits))
}

/// The name of the only clause, or a label for several.
fn name_among(
    sites: &mut Sites,
    mut clauses: impl Iterator<Item = Clause>,
    label: &'static CStr,
) -> Option<(NameId, MapType)> {
    let first = clauses.next()?;
    Some(if clauses.next().is_none() {
        name_of(sites, first)
    } else {
        (sites.label(label), abi::map_type(first.bits))
    })
}
