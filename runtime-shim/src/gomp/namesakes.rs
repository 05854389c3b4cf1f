//! Passes names between constructs that map the same data.
//!
//! Optimised debug information often loses a pointer at one construct, and has it at another. So what
//! a data construct maps when it first runs is remembered until it is released. A later construct
//! takes its name from there, or gives it the one that it lacked.

use super::abi::{Clauses, Entry, Role};
use super::variables::{Anchor, Name};
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::recorder;
use offscope_trace::units::{NameId, SiteId};
use std::collections::BTreeMap;
use std::sync::Mutex;

struct Held {
    bytes: usize,
    name: NameId,
    has_text: bool,
    /// That of the end of its data region, if it has one.
    until: SiteId,
}

static HELD: PerProcess<Mutex<BTreeMap<usize, Held>>> = PerProcess::new();

/// Settles the names of a construct that runs for the first time.
pub fn share(
    entry: Entry,
    end: SiteId,
    clauses: Clauses,
    found: Vec<Option<Name>>,
) -> Box<[(NameId, Option<Anchor>)]> {
    let mut held = lock(HELD.get_or_init(Mutex::default));
    let settle = |(index, (clause, found)): (usize, (super::abi::Clause, Option<Name>))| {
        let own = found.as_ref().map(|(text, anchor)| (recorder::name(text), *anchor));
        if !matches!(clause.role, Role::Data | Role::Sought) || clause.address == 0 {
            return own.unwrap_or_default();
        }
        let here = Some(Anchor { clause: index, address: clause.address });
        let earlier = held.range_mut(..=clause.address).next_back();
        if let Some((start, earlier)) =
            earlier.filter(|(start, earlier)| clause.address - **start < earlier.bytes)
        {
            // A pointer into the middle is not the array's name.
            if let Some((text, _)) = found.filter(|_| *start == clause.address && !earlier.has_text) {
                recorder::define_name(earlier.name, text);
                earlier.has_text = true;
            }
            return own.unwrap_or((earlier.name, here));
        } else if clause.role == Role::Sought || !matches!(entry, Entry::DataBegin | Entry::EnterData) {
            return own.unwrap_or_default();
        }
        let (name, anchor) = own.unwrap_or_else(|| (recorder::reserve_name(), here));
        held.insert(clause.address, Held { bytes: clause.size, name, has_text: own.is_some(), until: end });
        (name, anchor)
    };
    clauses.iter().zip(found).enumerate().map(settle).collect()
}

/// A data region has ended for the first time.
#[cold]
pub fn end_region(end: SiteId) {
    HELD.get().inspect(|held| lock(held).retain(|_, held| held.until != end));
}

/// At `exit data`.
#[inline(never)]
pub fn release(clauses: Clauses) {
    let Some(mut held) = HELD.get().map(lock) else { return };
    for clause in clauses.iter().filter(|clause| matches!(clause.role, Role::Data | Role::Sought)) {
        held.remove(&clause.address);
    }
}
