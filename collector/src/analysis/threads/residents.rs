//! Which variable lies at an address of the process, as allocations come and go.

use crate::catalog::Catalog;
use offscope_trace::units::{Bytes, NameId, SiteId};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub variable: NameId,
    /// Where there is no variable's name, the call that allocated the memory.
    pub site: SiteId,
}

impl Owner {
    pub fn name(&self, catalog: &Catalog) -> Option<String> {
        let api = || Some(format!("({})", catalog.sites.get(&self.site)?.api));
        catalog.name(self.variable).map(str::to_owned).or_else(api)
    }
}

/// By their start: the end and the owner.
#[derive(Default)]
pub struct Residents(BTreeMap<u64, (u64, Owner)>);

impl Residents {
    pub fn allocate(&mut self, address: u64, bytes: Bytes, variable: NameId, site: SiteId) {
        let end = address.saturating_add(bytes.0);
        // What lay here before has been freed, though that event be lost.
        while let Some((&start, _)) =
            self.0.range(..end).next_back().filter(|(_, (until, _))| *until > address)
        {
            self.0.remove(&start);
        }
        let site = if variable == NameId::NONE { site } else { SiteId::NONE };
        self.0.insert(address, (end, Owner { variable, site }));
    }

    pub fn free(&mut self, address: u64) {
        self.0.remove(&address);
    }

    /// The owner of an address, and its memory. `fixed` is a static variable and the offset in it, as
    /// a sample has them: its end is not known, so its memory stops at the address.
    pub fn find(&self, address: u64, fixed: (NameId, u32)) -> Option<(Owner, Range<u64>)> {
        if let (variable @ NameId(1..), offset) = fixed {
            return Some((
                Owner { variable, site: SiteId::NONE },
                address.wrapping_sub(offset.into())..address.saturating_add(1),
            ));
        }
        let (start, (end, owner)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some((*owner, *start..*end))
    }
}
