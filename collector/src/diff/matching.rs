//! What makes two kernels, variables or findings the same.

use super::pairing::Pairing;
use crate::buffers;
use crate::report::{Finding, Kernel, Report, Variable};
use crate::symbols::{Place, base_name};
use offscope_trace::names::LAUNCH_ENVIRONMENT;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::rc::Rc;

pub type Pair<'a, T> = [Option<&'a T>; 2];

/// A kernel, with what surrounds it.
struct Launch<'a> {
    kernel: &'a Kernel,
    /// Those that its construct moves, or maps on the host.
    variables: Rc<BTreeSet<&'a str>>,
    /// The lines to the kernels before and after it. Edits elsewhere leave them as they are.
    gaps: [Option<u32>; 2],
}

pub fn kernels<'a>(reports: [&'a Report; 2]) -> Vec<Pair<'a, Kernel>> {
    let sides = reports.map(launches);
    let habits = |launch: &Launch<'a>| {
        let Kernel { count, trip_count, .. } = launch.kernel;
        (!launch.variables.is_empty()).then(|| (launch.variables.clone(), *count, *trip_count))
    };
    let pairs = Pairing::new(sides.each_ref().map(|side| side.iter().collect()))
        // This one finds regions that have changed places.
        .unique(|launch| Some((&launch.kernel.full_name, file(&launch.kernel.place), habits(launch)?)))
        .in_order(
            |Launch { kernel, .. }| (&kernel.full_name, file(&kernel.place), &kernel.place.function),
            likeness,
        )
        .in_order(|launch| &launch.kernel.full_name, likeness)
        .in_order(|launch| &launch.kernel.name, likeness)
        // And this one, those whose function has another name.
        .unique(habits)
        .finish();
    pairs.into_iter().map(|pair| pair.map(|launch| Some(launch?.kernel))).collect()
}

fn launches(report: &Report) -> Vec<Launch<'_>> {
    let mut moved = FxHashMap::<_, Rc<BTreeSet<_>>>::default();
    let transfers = report.transfers.iter().map(|transfer| (&transfer.place, &transfer.variable));
    for (place, variable) in transfers.chain(report.host_maps.iter().map(|map| (&map.place, &map.variable))) {
        let variable = variable.as_deref().filter(|name| *name != LAUNCH_ENVIRONMENT);
        Rc::make_mut(moved.entry(place).or_default()).extend(variable.map(stem));
    }
    let mut kernels: Vec<_> = report.kernels.iter().collect();
    kernels.sort_by_cached_key(|kernel| position(&kernel.place));
    let gap = |first: usize| {
        let [first, second] = [&kernels.get(first)?.place, &kernels.get(first + 1)?.place];
        second.line?.checked_sub(first.line?).filter(|_| first.file == second.file)
    };
    let launch = |at: usize| Launch {
        kernel: kernels[at],
        variables: moved.get(&kernels[at].place).cloned().unwrap_or_default(),
        gaps: [at.checked_sub(1).and_then(gap), gap(at)],
    };
    (0..kernels.len()).map(launch).collect()
}

fn likeness(old: &Launch, new: &Launch) -> f64 {
    let (a, b) = (old.kernel, new.kernel);
    let shared = old.variables.intersection(&new.variables).count();
    let variables = match shared {
        _ if old.variables.is_empty() || new.variables.is_empty() => 0.0,
        0 => -2.25,
        _ => 2.0 * shared as f64 / (old.variables.len() + new.variables.len() - shared) as f64,
    };
    let pace =
        a.median_ns.zip(b.median_ns).map_or(0.0, |(a, b)| a.min(b).0 as f64 / a.max(b).0.max(1) as f64);
    let signs = [
        (a.count == b.count, 1.0),
        (a.trip_count.is_some() && a.trip_count == b.trip_count, 1.0),
        (a.teams.is_some() && (a.teams, a.threads) == (b.teams, b.threads), 0.1),
        (old.gaps[0].is_some() && old.gaps[0] == new.gaps[0], 0.25),
        (old.gaps[1].is_some() && old.gaps[1] == new.gaps[1], 0.25),
        (a.place.line == b.place.line, 0.25),
    ];
    1.0 + variables + pace + weight(signs)
}

pub fn variables<'a>(reports: [&'a Report; 2]) -> Vec<Pair<'a, Variable>> {
    let sides = reports.map(|report| {
        let mut variables: Vec<_> = report.variables.iter().collect();
        // Lines are in order when their digits are counted first.
        variables.sort_by_cached_key(|variable| {
            let parts = variable.name.iter().flat_map(|name| name.split([':', '#']));
            parts.map(|part| (part.len(), part)).collect::<Vec<_>>()
        });
        variables
    });
    let likeness = |old: &Variable, new: &Variable| {
        let ways = [old, new].map(|Variable { traffic, .. }| [&traffic.to_device, &traffic.from_device]);
        let signs = ways[0].iter().zip(ways[1]).flat_map(|(a, b)| [a.count == b.count, a.bytes == b.bytes]);
        1.0 + weight(signs.map(|holds| (holds, 1.0))) + weight([(old.name == new.name, 1.5)])
    };
    let stem_of = |variable: &'a Variable| variable.name.as_deref().map(stem);
    Pairing::new(sides)
        // A buffer is named by its line, which may be another buffer's by now.
        .unique(|variable| (stem_of(variable) != Some(buffers::PREFIX)).then_some(&variable.name))
        .in_order(stem_of, likeness)
        .finish()
}

pub fn findings<'a>(
    reports: [&'a Report; 2],
    kernels: &[Pair<'a, Kernel>],
    variables: &[Pair<'a, Variable>],
) -> Vec<Pair<'a, Finding>> {
    let (mut moves, mut launching) = (FxHashSet::default(), [FxHashSet::default(), FxHashSet::default()]);
    for pair in kernels {
        let places = pair.map(|kernel| Some(&kernel?.place));
        launching.iter_mut().zip(places).for_each(|(side, place)| side.extend(place));
        moves.extend(places[0].zip(places[1]));
    }
    let renamed: FxHashMap<_, _> =
        variables.iter().filter_map(|[old, new]| Some((&(*old)?.name, &(*new)?.name))).collect();
    let likeness = |old: &Finding, new: &Finding| {
        let is_same_kernel = moves.contains(&(&old.place, &new.place));
        let functions = old.place.function.as_ref().zip(new.place.function.as_ref());
        let is_as_much = (old.count, old.bytes) == (new.count, new.bytes);
        let is_elsewhere = match launching[0].contains(&old.place) && launching[1].contains(&new.place) {
            true => !is_same_kernel,
            false => functions.is_some_and(|(old, new)| old != new) && !is_as_much,
        };
        if is_elsewhere || renamed.get(&old.variable).is_some_and(|name| **name != new.variable) {
            return -1.0;
        }
        1.0 + weight([(is_same_kernel, 2.0), (is_as_much, 1.0), (old.place.line == new.place.line, 0.25)])
    };
    let sides = reports.map(|report| {
        let mut findings: Vec<_> = report.findings.iter().collect();
        findings.sort_by_cached_key(|finding| (position(&finding.place), &finding.variable));
        findings
    });
    let what = |finding: &'a Finding| (finding.kind, finding.variable.as_deref().map(stem));
    // A finding about a kernel follows it, wherever it has moved.
    let destinations: FxHashMap<_, _> = moves.iter().copied().collect();
    let rows = [0, 1].map(|side| sides[side].iter().map(|finding| (side, *finding)).collect());
    let pairs = Pairing::new(rows)
        .unique(|(side, finding): (usize, &Finding)| {
            let place = if side == 0 { *destinations.get(&finding.place)? } else { &finding.place };
            (finding.variable.as_deref().map(stem) != Some(buffers::PREFIX)).then(|| (what(finding), place))
        })
        .in_order(|(_, finding)| what(finding), |(_, old), (_, new)| likeness(old, new))
        .finish();
    pairs.into_iter().map(|pair| pair.map(|row| Some(row?.1))).collect()
}

/// A variable's name without what edits change: its section, or the line of a buffer.
fn stem(name: &str) -> &str {
    match name.starts_with(buffers::PREFIX) {
        true => buffers::PREFIX,
        false => name.rsplit_once('[').filter(|_| name.ends_with(']')).map_or(name, |(stem, _)| stem),
    }
}

/// Two checkouts have their files in different folders.
fn file(place: &Place) -> Option<&str> {
    place.file.as_deref().map(base_name)
}

fn position(place: &Place) -> impl Ord {
    let address = place.address.as_deref().map(|address| (address.len(), address));
    (file(place), place.file.as_deref(), place.line, address)
}

fn weight(signs: impl IntoIterator<Item = (bool, f64)>) -> f64 {
    signs.into_iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum()
}
