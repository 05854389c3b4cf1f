//! The advice to put a data region around constructs that map the same data again and again.

use super::case::{Case, Means};
use super::ledger::Verdict;
use crate::report::units::counted;
use crate::symbols::Place;
use offscope_trace::event::MapType;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// The most variables that one piece of advice names.
const NAMED_TOGETHER: usize = 6;

type Variables<'a> = BTreeMap<&'a Option<String>, &'a Case>;

/// Which findings one data region would mend together.
#[derive(Default)]
pub struct Regions<'a> {
    /// Those of each construct that copies some of them needlessly.
    by_place: FxHashMap<&'a Place, Variables<'a>>,
    /// For each variable, the construct that has the most others beside it.
    widest: FxHashMap<&'a Option<String>, &'a Place>,
    /// Those of each construct that has too many to name together, by their devices and in order.
    crowds: FxHashMap<(&'a Place, &'a BTreeSet<u16>), Vec<&'a Case>>,
    /// Those that a kernel may write unseen.
    in_doubt: FxHashSet<&'a Option<String>>,
}

impl<'a> Regions<'a> {
    pub fn new(cases: impl Iterator<Item = &'a Case>) -> Self {
        let cases: Vec<_> = cases.filter(|case| case.could_be_hoisted()).collect();
        let (mut regions, cases) = (Self::default(), cases.iter().copied());
        let recopied =
            cases.clone().filter(|case| matches!(case.verdict(), Verdict::Remapped | Verdict::Evicted));
        let variables: FxHashSet<_> = recopied.map(|case| &case.variable).collect();
        let is_recopied = |case: &Case| variables.contains(&case.variable);
        let places: FxHashSet<_> =
            cases.clone().filter(|case| is_recopied(case)).map(|case| &case.place).collect();
        for case in cases.filter(|case| places.contains(&case.place)) {
            if is_recopied(case) || case.verdict() == Verdict::Reallocated {
                regions.by_place.entry(&case.place).or_default().entry(&case.variable).or_insert(case);
                regions.in_doubt.extend(case.is_in_doubt.then_some(&case.variable));
            }
        }
        for case in
            regions.by_place.values().filter(|all| all.len() > NAMED_TOGETHER).flat_map(BTreeMap::values)
        {
            regions.crowds.entry((&case.place, &case.devices)).or_default().push(case);
        }
        let mut places: Vec<_> =
            regions.by_place.iter().filter(|(_, all)| all.len() <= NAMED_TOGETHER).collect();
        places.sort_by_key(|(place, all)| (all.len(), *place));
        regions.widest = places
            .into_iter()
            .flat_map(|(place, all)| all.keys().map(|variable| (*variable, *place)))
            .collect();
        regions
    }

    pub fn advice(&self, case: &Case) -> Option<String> {
        let own = self.by_place.get(&case.place).filter(|_| case.could_be_hoisted())?;
        let alone = own.get(&case.variable)?;
        if let Some(crowd) = self.crowds.get(&(&case.place, &alone.devices)) {
            let position = crowd.partition_point(|other| other.variable < case.variable);
            let named = crowd.chunks(NAMED_TOGETHER).nth(position / NAMED_TOGETHER)?;
            return Some(match (crowd.len() - named.len()) as u64 {
                0 => self.map_once(named),
                others => format!(
                    "{} The same region can hold {} of this construct.",
                    self.map_once(named),
                    counted(others, "more variable")
                ),
            });
        }
        // A construct that has no other variables than a wider one is likely in the same loop.
        let wider = self.widest.get(&case.variable).map(|place| &self.by_place[place]);
        let all = wider.filter(|all| {
            own.keys().all(|variable| all.get(variable).is_some_and(|other| other.devices == case.devices))
        });
        let all: Vec<_> =
            all.unwrap_or(own).values().copied().filter(|other| other.devices == alone.devices).collect();
        Some(self.map_once(&all))
    }

    fn map_once(&self, all: &[&Case]) -> String {
        let names = |wanted: &dyn Fn(&Case) -> bool, joint| {
            let names: Vec<_> = all.iter().filter(|case| wanted(case)).map(|case| case.name()).collect();
            Some(names.join(joint)).filter(|names| !names.is_empty())
        };
        let clause =
            |map_type| Some(format!("map({map_type}: {})", names(&|case| case.needs() == map_type, ", ")?));
        let clauses: Vec<_> = ["alloc", "to", "from", "tofrom"].into_iter().filter_map(clause).collect();
        let it = if all.len() > 1 { "them" } else { "it" };
        let who = if all[0].devices.len() > 1 { "the host or another device" } else { "the host" };
        let mut text = format!(
            "Map {it} once: {}. The maps inside then copy nothing, so add `target update` wherever {who} reads or changes {it} in between.",
            hoist(&clauses.join(" "), all)
        );
        if let Some(changed) = names(&|case| case.habits.host_changes && case.variable.is_some(), " and ") {
            text += &format!(" The host does change {changed} in this run.");
        }
        if let Some(doubted) = names(&|case| self.in_doubt.contains(&case.variable), " or ") {
            text += &format!(
                " Check first that nothing relies on these copies of {doubted} to undo or fetch what a kernel has written."
            );
        }
        text
    }
}

impl Case {
    pub fn could_be_hoisted(&self) -> bool {
        matches!(
            self.verdict(),
            Verdict::Remapped | Verdict::Evicted | Verdict::Reallocated | Verdict::Returned
        ) && matches!(self.means, Means::Map(map_type) if !map_type.has(MapType::PRIVATE))
    }

    /// For data whose copies are all needed.
    pub fn allocate_once(&self) -> String {
        let region = hoist(&format!("map(alloc: {})", self.name()), &[self]);
        if !self.habits.is_sent && !self.habits.device_changes {
            return match self.kernel {
                None => {
                    "Allocate it once: move this directive, and whatever ends the mapping, out of the loop."
                        .into()
                }
                Some(_) => format!("Allocate it once: {region}."),
            };
        }
        let here = match (self.means.has(MapType::TO), self.means.has(MapType::FROM)) {
            (true, true) => Some("tofrom"),
            (true, false) => Some("to"),
            (false, true) => Some("from"),
            (false, false) => None,
        };
        let here = here.map_or(String::new(), |map_type| {
            format!(", here with `map(always, {map_type}: {})`", self.name())
        });
        format!(
            "Allocate it once: {region}. So that it is still copied, map it with `always` on every construct inside that copies it{here}."
        )
    }

    /// A data region for a variable that is `firstprivate` now.
    pub fn map_in_place_of_private(&self) -> String {
        format!(
            "If the kernel only reads it, take it out of firstprivate and {}.",
            hoist(&format!("map(to: {})", self.name()), &[self])
        )
    }

    /// The map type of a region around all its uses.
    fn needs(&self) -> &'static str {
        match (self.habits.is_sent, self.habits.device_changes) {
            (true, true) => "tofrom",
            (true, false) => "to",
            (false, true) => "from",
            (false, false) => "alloc",
        }
    }
}

fn hoist(clauses: &str, all: &[&Case]) -> String {
    let mut text = format!("put {}", all[0].directive("target data", clauses));
    if all[0].is_fortran() {
        text += " and `!$omp end target data`";
    }
    text += if all.iter().any(|case| case.sum.count > 1) {
        " around the loop that repeats this line, which may be in a calling function"
    } else {
        " around the constructs that use it"
    };
    if all[0].devices.len() > 1 {
        text += ", for each device";
    }
    if all.iter().any(|case| case.name().starts_with("this")) {
        text += " (or `enter data` in the constructor, and `exit data` in the destructor)";
    }
    let several = all.iter().filter(|case| case.habits.blocks > 1 && case.variable.is_some());
    match &several.map(|case| case.name()).collect::<Vec<_>>()[..] {
        [] => text,
        names => format!(
            "{text}. Different arrays take turns as {}, as when pointers are swapped: map each of them, and allocate them before the region",
            names.join(" and ")
        ),
    }
}
