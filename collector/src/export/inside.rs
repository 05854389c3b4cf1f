//! The slices of what threads did inside a kernel.

use super::slices::Value;
use crate::analysis::threads::{Owner, Residents};
use crate::catalog::Catalog;
use crate::symbols::{Place, base_name};
use offscope_trace::event::{Event, Kind};
use offscope_trace::threads::{Operation, Role, Sample};
use offscope_trace::units::{NameId, Nanos, SiteId};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Inside {
    /// A step of a reduction, and whether it is the sum of several executions.
    Reduction(Step, bool),
    LockWaits {
        is_estimate: bool,
    },
    /// A sample. Until it is located, its owner is its static variable, if it has one.
    Atomic {
        operation: Operation,
        of_reduction: bool,
        owner: Option<Owner>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Loop,
    Combining,
    Barrier,
}

pub struct Piece {
    pub inside: Inside,
    pub site: SiteId,
    pub time: Range<Nanos>,
    /// A count, or an atomic's offset in its variable.
    pub amount: u64,
    pub address: u64,
}

/// Whether an event is drawn as its [`pieces`].
#[inline]
pub fn is_inside(event: &Event) -> bool {
    matches!(event.kind, Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_))
}

/// A thread's sums are laid end to end from the start of the first that they hold.
pub fn pieces(event: &Event) -> impl Iterator<Item = Piece> {
    let mut at = event.start;
    let mut next = |inside, site, duration, amount, address| {
        let start = std::mem::replace(&mut at, Nanos(0));
        at = start + duration;
        Some(Piece { inside, site, time: start..at, amount, address })
    };
    let pieces = match event.kind {
        Kind::Reduction(part) => {
            let steps =
                [(Step::Loop, part.work), (Step::Combining, part.combining), (Step::Barrier, part.barrier)];
            steps.map(|(step, time)| {
                let piece =
                    next(Inside::Reduction(step, part.count > 1), part.directive, time, part.count.into(), 0);
                piece.filter(|_| time.0 > 0)
            })
        }
        Kind::LockWaits(waits) => {
            let inside = Inside::LockWaits { is_estimate: waits.is_estimate };
            [next(inside, waits.lock, waits.waited.min(event.duration), waits.count, 0), None, None]
        }
        Kind::Sample(Sample { atomic: Some(atomic), role, .. }) => {
            let owner = (atomic.variable != NameId::NONE)
                .then_some(Owner { variable: atomic.variable, site: SiteId::NONE });
            let inside =
                Inside::Atomic { operation: atomic.operation, of_reduction: role == Role::Reduction, owner };
            [next(inside, atomic.instruction, Nanos(0), atomic.offset.into(), atomic.address), None, None]
        }
        _ => [None, None, None],
    };
    pieces.into_iter().flatten()
}

/// The atomics of a `nowait` reduction are known only by their directive's line.
fn is_reduction(place: &Place, catalog: &Catalog) -> bool {
    let Some((file, line)) = place.file.as_ref().zip(place.line) else { return false };
    let reductions = catalog.sites.values().filter(|site| site.api == "reduction");
    reductions
        .filter_map(|site| site.source.as_ref())
        .any(|source| source.line == line && base_name(&source.file) == base_name(file))
}

impl Inside {
    /// An atomic with the variable that now lies at its address, and its offset there.
    pub fn located(self, residents: &Residents, address: u64) -> Option<(Self, u64)> {
        let Self::Atomic { operation, of_reduction, owner: None } = self else { return None };
        let (owner, memory) = residents.find(address, (NameId::NONE, 0))?;
        Some((Self::Atomic { operation, of_reduction, owner: Some(owner) }, address - memory.start))
    }

    /// The category, the name, and the name of the amount.
    pub fn describe(
        self,
        (api, place): (Option<&str>, &Place),
        catalog: &Catalog,
        arguments: &mut Vec<Option<(&'static str, Value)>>,
    ) -> (&'static str, String, Option<&'static str>) {
        let mut add =
            |name, text: Option<&str>| arguments.push(text.map(|text| (name, Value::Text(text.to_owned()))));
        let at = if place.line.is_some() { format!(" at {place}") } else { String::new() };
        match self {
            Self::Reduction(step, is_sum) => {
                let step = ["loop", "combining", "barrier"][step as usize];
                add("step", Some(step));
                add("timing", is_sum.then_some("summed over the launch"));
                ("reduction", format!("{step} of the reduction{at}"), Some("count"))
            }
            Self::LockWaits { is_estimate } => {
                add(
                    "timing",
                    Some(if is_estimate { "estimated for the launch" } else { "summed over the launch" }),
                );
                ("lock", format!("waiting for {}{at}", api.unwrap_or("a lock")), Some("count"))
            }
            Self::Atomic { operation, of_reduction, owner } => {
                let variable = owner.and_then(|owner| owner.name(catalog));
                add("operation", Some(operation.name()));
                add("variable", variable.as_deref());
                add("charged_to", (of_reduction || is_reduction(place, catalog)).then_some("reduction"));
                let on = variable.as_ref().map_or(String::new(), |variable| format!(" on {variable}"));
                ("atomic", format!("atomic {}{on}", operation.name()), variable.map(|_| "offset"))
            }
        }
    }
}
