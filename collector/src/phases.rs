//! In which range and by which path each of a process's calls was made, and when it had paused.

use crate::Error;
use crate::catalog::Catalog;
use crate::process::{Process, Visitor};
use crate::selection::Sieve;
use offscope_trace::event::{Event, Kind};
use offscope_trace::phases::{Phase, RangeId, have_one_writer};
use offscope_trace::units::{CallId, Nanos, SiteId};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The most names that a refusal lists.
const SUGGESTIONS: usize = 8;

#[derive(Default)]
pub struct Phases {
    /// By the first call of which each is true.
    changes: Vec<(CallId, RangeId, SiteId)>,
    /// Each pause, as true, and each resumption.
    turns: Vec<(Nanos, bool)>,
    pub pauses: Vec<Range<Nanos>>,
    /// The ranges that were asked for and those within them.
    chosen: Option<FxHashSet<RangeId>>,
    chosen_times: Vec<Range<Nanos>>,
}

impl Visitor for Phases {
    fn visit(&mut self, event: &Event, _: bool) {
        match event.kind {
            Kind::Phase(Phase::Calls(range)) => self.changes.push((event.call, range, event.site)),
            Kind::Phase(Phase::Range(range)) if self.is_chosen(range) => {
                self.chosen_times.push(event.start..event.end())
            }
            Kind::Phase(turn @ (Phase::Pause | Phase::Resume)) => {
                self.turns.push((event.start, turn == Phase::Pause))
            }
            _ => {}
        }
    }
}

impl Phases {
    /// `wanted` is what `--range` gave.
    pub fn read(process: &Process, wanted: Option<&str>) -> Result<Self, Error> {
        let mut phases =
            Self { chosen: wanted.map(|text| matching(&process.catalog, text)), ..Self::default() };
        if process.catalog.has_phases {
            process.scan(&Sieve::everything(), &mut phases, &mut |_| {})?;
        }
        phases.changes.sort_unstable_by_key(|(call, ..)| *call);
        phases.chosen_times.sort_unstable_by_key(|time| time.start);
        phases.turns.sort_by_key(|(moment, _)| *moment);
        let mut since = None;
        for (moment, is_pause) in
            std::mem::take(&mut phases.turns).into_iter().chain([(process.ended, false)])
        {
            match is_pause {
                true => _ = since.get_or_insert(moment),
                false => phases.pauses.extend(since.take().map(|since| since..moment)),
            }
        }
        Ok(phases)
    }

    /// The range and the call path of the call that an event belongs to.
    #[inline]
    pub fn of(&self, call: CallId) -> (RangeId, SiteId) {
        let latest = self.changes[..self.changes.partition_point(|(first, ..)| *first <= call)].last();
        let of_writer = latest.filter(|(first, ..)| have_one_writer(*first, call));
        of_writer.map(|(_, range, path)| (*range, *path)).unwrap_or_default()
    }

    #[inline]
    pub fn takes_all(&self) -> bool {
        self.chosen.is_none()
    }

    pub fn takes(&self, event: &Event) -> bool {
        self.takes_all()
            || self.is_chosen(match event.kind {
                Kind::Phase(Phase::Range(range)) => range,
                _ => self.of(event.call).0,
            })
    }

    fn is_chosen(&self, range: RangeId) -> bool {
        self.chosen.as_ref().is_some_and(|chosen| chosen.contains(&range))
    }

    /// The pauses, and the times at which no chosen range was open. They may overlap.
    pub fn left_out(&self, process: &Process) -> Vec<Range<Nanos>> {
        let (mut times, mut reached) = (self.pauses.clone(), process.began);
        if !self.takes_all() {
            for time in self.chosen_times.iter().chain([&(process.ended..process.ended)]) {
                times.extend((reached < time.start).then_some(reached..time.start));
                reached = reached.max(time.end);
            }
        }
        times
    }
}

/// A range and those around it, with their names.
pub fn outwards(catalog: &Catalog, range: RangeId) -> impl Iterator<Item = (RangeId, &str)> {
    let known = |range| catalog.ranges.get_key_value(range);
    let ranges =
        std::iter::successors(catalog.ranges.get_key_value(&range), move |(_, (around, _))| known(around));
    ranges.map(|(range, (_, name))| (*range, name.as_str()))
}

/// A range's name after those of the ranges around it.
pub fn path(catalog: &Catalog, range: RangeId) -> Vec<&str> {
    let mut names: Vec<_> = outwards(catalog, range).map(|(_, name)| name).collect();
    names.reverse();
    names
}

pub fn matching(catalog: &Catalog, text: &str) -> FxHashSet<RangeId> {
    catalog.ranges.keys().copied().filter(|range| is_within(&path(catalog, *range), text)).collect()
}

/// Whether the path has this name, or these names in a row. A final `*` stands for any ending.
fn is_within(path: &[&str], text: &str) -> bool {
    let plain = |text: &str| {
        text.split('/').map(|name| format!("/{}", name.trim().to_lowercase())).collect::<String>()
    };
    let wanted = plain(text) + "/";
    (plain(&path.join("/")) + "/").contains(wanted.strip_suffix("*/").unwrap_or(&wanted))
}

/// Why `--range` selects nothing, given the names that there are.
pub fn refusal(text: &str, names: &std::collections::BTreeSet<String>) -> String {
    let some: Vec<_> = names.iter().take(SUGGESTIONS).map(|name| format!("{name:?}")).collect();
    match names.len() {
        0 => "the run has no ranges".into(),
        1..=SUGGESTIONS => format!("no range is named {text:?}. The run has {}", some.join(", ")),
        _ => format!("no range is named {text:?}. The run has {} and more", some.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn names_as_people_type_them(outer in "[a-e]{1,4}", inner in "[f-k]{2,4}", gap in " ?") {
            let (path, shouted) = ([&outer[..], &inner, "z"], inner.to_uppercase());
            for text in [format!("{gap}{outer}\n"), format!("{outer}{gap}/{gap}{shouted}"), format!("{}*", &inner[..1])] {
                prop_assert!(is_within(&path, &text));
            }
            for text in [format!("{inner}/{outer}"), format!("{outer}/z"), inner[..1].to_owned()] {
                prop_assert!(!is_within(&path, &text));
            }
        }
    }
}
