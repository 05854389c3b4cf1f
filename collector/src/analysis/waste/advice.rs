//! Says what was wasted and what to change, in the terms of the user's language and API.

use super::ledger::Verdict;
use super::usage::Habits;
use crate::analysis::findings::figures;
use crate::analysis::tally::Sum;
use crate::report::Finding;
use crate::report::units::{bytes, count, counted, duration};
use crate::symbols::Place;
use offscope_trace::event::MapType;
use offscope_trace::names;
use offscope_trace::units::{Bytes, Nanos};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// How the program asked for an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Means {
    Map(MapType),
    Update,
    /// A call that names addresses.
    Call,
}

impl Means {
    pub fn of(api: &str, map_type: MapType) -> Self {
        match api {
            _ if api.starts_with("target update") => Self::Update,
            _ if api.starts_with("target") => Self::Map(map_type),
            _ => Self::Call,
        }
    }
}

/// All that is known of one kind of waste, for one variable at one place.
pub struct Case {
    variable: Option<String>,
    place: Place,
    means: Means,
    kernel: Option<String>,
    /// Its time is what would be saved.
    pub sum: Sum,
    /// That of the operations alone.
    pub own_time: Nanos,
    pub verdicts: BTreeMap<Verdict, u64>,
    pub is_in_doubt: bool,
    pub devices: BTreeSet<u16>,
    pub habits: Habits,
    /// A hundredth of the shortest process.
    pub least_cost: Nanos,
}

const RESET: &str = "Check first that no kernel writes it and relies on this copy to reset it.";
/// The most variables that one piece of advice names.
const NAMED_TOGETHER: usize = 6;

pub fn findings(cases: &[&Case]) -> Vec<Finding> {
    // The variables whose copies would go if they stayed on the device, and whether that is in doubt.
    let mut remapped = FxHashMap::<_, bool>::default();
    for case in cases.iter().filter(|case| matches!(case.verdict(), Verdict::Remapped | Verdict::Evicted)) {
        *remapped.entry(&case.variable).or_default() |= case.is_in_doubt;
    }
    // Those of one construct share a fix.
    let mut together = FxHashMap::<_, BTreeMap<_, &Case>>::default();
    let is_hoisted = |case: &Case| case.is_mended_by_data_region() && remapped.contains_key(&case.variable);
    for case in cases.iter().filter(|case| is_hoisted(case)) {
        together.entry(&case.place).or_default().entry(&case.variable).or_insert(case);
    }
    // So does another construct that has no variable but these, as in one loop.
    let mut widest = FxHashMap::<_, &BTreeMap<_, _>>::default();
    let mut places: Vec<_> = together.iter().filter(|(_, all)| all.len() <= NAMED_TOGETHER).collect();
    places.sort_by_key(|(place, all)| (all.len(), *place));
    widest.extend(places.into_iter().flat_map(|(_, all)| all.keys().map(move |variable| (*variable, all))));
    let advice = |case: &Case| match together.get(&case.place).filter(|_| is_hoisted(case)) {
        Some(own) => {
            let holds_own = |all: &&BTreeMap<_, _>| own.keys().all(|variable| all.contains_key(variable));
            let all = widest.get(&case.variable).copied().filter(holds_own).unwrap_or(own);
            let all = if all.len() <= NAMED_TOGETHER {
                all.values().copied().collect()
            } else {
                vec![all[&case.variable]]
            };
            all[0].map_once(
                &all,
                all.iter().filter(|case| remapped[&case.variable]).map(|case| case.name()).collect(),
            )
        }
        None => case.advice(),
    };
    let finding = |case: &&Case| Finding {
        kind: case.verdict().kind(),
        variable: case.variable.clone(),
        place: case.place.clone(),
        count: case.sum.count,
        bytes: Some(case.sum.bytes).filter(|_| case.verdict() != Verdict::Tiny),
        cost_ns: case.sum.total_time(),
        summary: case.summary(),
        advice: advice(case),
        source_line: None,
    };
    cases.iter().map(finding).collect()
}

impl Case {
    pub fn new(variable: Option<String>, place: Place, means: Means, kernel: Option<&str>) -> Self {
        let (sum, own_time, verdicts, is_in_doubt, devices, habits) = Default::default();
        let (kernel, least_cost) = (kernel.map(|symbol| names::kernel(symbol).name), Nanos(u64::MAX));
        Self {
            variable,
            place,
            means,
            kernel,
            sum,
            own_time,
            verdicts,
            is_in_doubt,
            devices,
            habits,
            least_cost,
        }
    }

    /// The commonest.
    pub fn verdict(&self) -> Verdict {
        self.verdicts.iter().max_by_key(|(_, count)| **count).map_or(Verdict::Tiny, |(verdict, _)| *verdict)
    }

    fn summary(&self) -> String {
        let it = self.variable.as_deref().unwrap_or(if self.means == Means::Call {
            "the buffer"
        } else {
            "a variable"
        });
        let numbers: Vec<_> = self.devices.iter().map(u16::to_string).collect();
        let device = format!("device{} {}", if numbers.len() > 1 { "s" } else { "" }, numbers.join(", "));
        let (sum, times) = (self.sum, figures(self.sum));
        match self.verdict() {
            Verdict::Remapped | Verdict::Resent => format!("{it} is sent to {device} unchanged {times}"),
            Verdict::Refetched => format!("{it} is fetched again from {device} unchanged {times}"),
            Verdict::Returned => format!("{it} comes back from {device} unchanged {times}"),
            Verdict::Evicted | Verdict::SentBack => {
                format!("{it} is fetched and sent back to {device} unchanged {times}")
            }
            Verdict::Overwritten => {
                format!("{it} is sent to {device} and overwritten before any use {times}")
            }
            Verdict::Unread | Verdict::Echoed => {
                format!("{it} is sent to {device} and never used there {times}")
            }
            Verdict::Reallocated => format!("{it} is freed and allocated again on {device} {times}"),
            Verdict::Unused => format!("{it} is allocated on {device} and never used there {times}"),
            Verdict::Unreleased => {
                format!(
                    "{it} is still on {device} at exit ({}, {})",
                    counted(sum.count, "allocation"),
                    bytes(sum.bytes)
                )
            }
            Verdict::Piecemeal => {
                let each = bytes(Bytes(sum.bytes.0 / sum.count.max(1)));
                format!("{it} is copied in pieces of {each}, with no kernel between them, {times}")
            }
            Verdict::Tiny => format!(
                "{} kernels of {} follow each other closely{}, and launching them takes {}",
                count(sum.count),
                duration(Nanos(self.own_time.0 / sum.count.max(1))),
                self.kernel.as_ref().map_or(String::new(), |name| format!(" in {name}")),
                duration(sum.time)
            ),
        }
    }

    fn is_mended_by_data_region(&self) -> bool {
        matches!(self.verdict(), Verdict::Remapped | Verdict::Evicted | Verdict::Reallocated)
            && self.means != Means::Call
            && !matches!(self.means, Means::Map(map) if map.has(MapType::PRIVATE))
    }

    fn advice(&self) -> String {
        const WRITTEN: &str = "Check first that no other input makes a kernel write it.";
        const RESTORED: &str = "Check first that the host does not rely on the copy to undo its own changes.";
        const KEPT: &str =
            "Check first that no later kernel reaches it through a pointer that an earlier one stored.";
        const SHARED: &str =
            "Check first that no other process or network library reads the device's memory.";
        let (verdict, is_in_doubt) = (self.verdict(), self.is_in_doubt);
        let if_in_doubt = |check| is_in_doubt.then_some(check);
        let (fix, checks) = match (verdict, self.means) {
            (Verdict::Remapped | Verdict::Resent | Verdict::Unread, Means::Map(map))
                if map.has(MapType::PRIVATE) =>
            {
                (
                    format!(
                        "If the kernel only reads it, map it once with {} in place of firstprivate.",
                        self.data_region(&format!("map(to: {})", self.name()))
                    ),
                    [None, None],
                )
            }
            _ if self.is_mended_by_data_region() => (self.allocate_once(), [None, None]),
            (Verdict::Remapped | Verdict::Resent | Verdict::SentBack, _) => {
                (self.send_less(), [if_in_doubt(RESET), None])
            }
            (Verdict::Returned | Verdict::Refetched, means) => {
                let is_apart = !matches!(means, Means::Map(_)) || self.kernel.is_none();
                (self.fetch_less(), [if_in_doubt(WRITTEN), is_apart.then_some(RESTORED)])
            }
            (Verdict::Overwritten | Verdict::Unread | Verdict::Echoed | Verdict::Unused, means) => {
                (self.remove(), [if_in_doubt(KEPT), (means == Means::Call).then_some(SHARED)])
            }
            _ => (self.other_fix(), [None, None]),
        };
        checks.into_iter().flatten().fold(fix, |text, check| text + " " + check)
    }

    /// `all` are this and the other variables of its construct.
    fn map_once(&self, all: &[&Case], in_doubt: Vec<&str>) -> String {
        let clause = |(map_type, changes): (&str, bool)| {
            let names: Vec<_> = all
                .iter()
                .filter(|case| case.habits.device_changes == changes)
                .map(|case| case.name())
                .collect();
            (!names.is_empty()).then(|| format!("map({map_type}: {})", names.join(", ")))
        };
        let clauses: Vec<_> = [("to", false), ("tofrom", true)].into_iter().filter_map(clause).collect();
        let it = if all.len() > 1 { "them" } else { "it" };
        let changes = if all.iter().any(|case| case.habits.host_changes) {
            " It does change it in this run."
        } else {
            ""
        };
        let check = match &in_doubt[..] {
            [] => String::new(),
            [_] if all.len() == 1 => format!(" {RESET}"),
            names => format!(
                " Check first that no kernel writes {} and relies on a copy to reset it.",
                names.join(" or ")
            ),
        };
        format!(
            "Map {it} once: {}. The maps inside then copy nothing, so add `{}` wherever the host reads or changes {it} in between.{changes}{check}",
            self.hoist(&clauses.join(" "), all),
            self.directive("target update")
        )
    }

    fn allocate_once(&self) -> String {
        let copies = self.habits.is_sent || self.habits.device_changes;
        let always =
            if copies { ", and add `always` to the maps that copy it, so that they still do" } else { "" };
        if self.kernel.is_none() && !copies {
            return "Allocate it once: move this directive, and whatever ends the mapping, out of the loop."
                .into();
        }
        format!("Allocate it once: {}{always}.", self.hoist(&format!("map(alloc: {})", self.name()), &[self]))
    }

    fn hoist(&self, clauses: &str, all: &[&Case]) -> String {
        let around =
            if all.iter().any(|case| case.sum.count > 1) { "the loop" } else { "the constructs that use it" };
        let several: Vec<_> =
            all.iter().filter(|case| case.habits.blocks > 1).map(|case| case.name()).collect();
        let each = if several.is_empty() {
            String::new()
        } else {
            format!(", for all the data that {} stands for", several.join(" or "))
        };
        format!("put {} around {around}{each}", self.data_region(clauses))
    }

    fn send_less(&self) -> String {
        match self.means {
            Means::Update => {
                "The device already holds this: update it only after the host has changed it.".into()
            }
            Means::Map(_) => format!(
                "The device already holds this: take `always` off the map, and put `{}` after the host changes it.",
                self.directive(&format!("target update to({})", self.name()))
            ),
            Means::Call => {
                "Copy it once, keep it on the device, and copy again only after the host has changed it."
                    .into()
            }
        }
    }

    fn fetch_less(&self) -> String {
        match (self.means, self.verdict()) {
            (Means::Map(map), Verdict::Returned) if map.has(MapType::IMPLICIT) => {
                format!("The default map copies it both ways: add `map(to: {})`.", self.name())
            }
            (Means::Map(map), Verdict::Returned) if map.has(MapType::TO) => {
                format!("The host already has this: map it one way, with `map(to: {})`.", self.name())
            }
            (Means::Map(map), _) if !map.has(MapType::ALWAYS) => format!(
                "The host already has this: do not copy it back. On `exit data`, use `map(release: {})`.",
                self.name()
            ),
            _ => "The host already has this: fetch it only after a kernel has written it.".into(),
        }
    }

    fn remove(&self) -> String {
        match (self.verdict(), self.means) {
            (Verdict::Echoed, _) => {
                "No kernel uses it: remove this copy, together with the one that brings it back.".into()
            }
            (Verdict::Unused, Means::Call) => {
                "Remove the allocation, or make it only where it is needed.".into()
            }
            (Verdict::Overwritten, Means::Map(_)) => {
                format!(
                    "A later copy replaces this one: use `map(alloc: {})` here, or `from` in place of `tofrom`.",
                    self.name()
                )
            }
            (_, Means::Map(_)) => format!(
                "No kernel uses it while it is mapped: take {} out of the map clause, or map it only where it is needed.",
                self.name()
            ),
            (Verdict::Overwritten, _) => {
                "A later copy replaces this one: remove it, or copy once just before the kernel.".into()
            }
            _ => "No kernel uses it afterwards: remove this copy, or skip it the last time round.".into(),
        }
    }

    fn other_fix(&self) -> String {
        match (self.verdict(), self.means) {
            (Verdict::Evicted, _) => "Keep it on the device between the kernels, and fetch it only where the host reads it.".into(),
            (Verdict::Reallocated, _) => "Allocate it once, before the loop, and reuse it.".into(),
            (Verdict::Unreleased, Means::Call) => "Free it with omp_target_free when it is no longer needed.".into(),
            (Verdict::Unreleased, _) => format!(
                "Match each `enter data` with `{}`. While it is mapped, other maps of these addresses copy nothing: \
                 check that none relies on that.",
                self.directive(&format!("target exit data map(release: {})", self.name()))
            ),
            (Verdict::Piecemeal, means) => format!(
                "Each {} has a fixed cost: gather the pieces in one contiguous array, and move that once. To move \
                 the whole array instead, check that what lies between the pieces is the same on both sides.",
                if means == Means::Call { "call" } else { "copy" }
            ),
            (_, Means::Call) => "Fuse them into one kernel where no step needs all of the one before, or launch them as a graph.".into(),
            _ => "Make them one kernel: move the loop into the target region, or fuse neighbouring regions. Check that \
                  no step needs the host, or results of other teams from the step before."
                .into(),
        }
    }

    fn name(&self) -> &str {
        self.variable.as_deref().unwrap_or("VARIABLE")
    }

    fn data_region(&self, clauses: &str) -> String {
        let region = self.directive(&format!("target data {clauses}"));
        match self.name() {
            _ if self.is_fortran() => format!("`{region}` and `!$omp end target data`"),
            name if name.starts_with("this") => format!("`{region}` (or `enter data` in the constructor)"),
            _ => format!("`{region}`"),
        }
    }

    fn directive(&self, text: &str) -> String {
        format!("{} {text}", if self.is_fortran() { "!$omp" } else { "#pragma omp" })
    }

    fn is_fortran(&self) -> bool {
        self.place.file.as_deref().is_some_and(names::is_fortran)
    }
}
