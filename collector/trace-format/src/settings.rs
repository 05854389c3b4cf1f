//! The environment variables by which `offscope run`, or a user, sets up the shim.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

/// The trace folder.
pub const OUTPUT: &str = "OFFSCOPE_OUTPUT";
/// Metrics, or `default`.
pub const COUNTERS: &str = "OFFSCOPE_COUNTERS";
/// Text that the name of a counted kernel contains.
pub const COUNTERS_KERNEL: &str = "OFFSCOPE_COUNTERS_KERNEL";
/// The launches of each kernel that are counted.
pub const COUNTERS_LAUNCHES: &str = "OFFSCOPE_COUNTERS_LAUNCHES";
/// When set, the atomics and locks of kernels are examined.
pub const ATOMICS: &str = "OFFSCOPE_ATOMICS";
/// When set, the call path of each launch is recorded.
pub const CALLERS: &str = "OFFSCOPE_CALLERS";
/// The ranks to trace.
pub const RANKS: &str = "OFFSCOPE_RANKS";
/// When set, CUPTI is left alone.
pub const NO_CUDA: &str = "OFFSCOPE_NO_CUDA";
/// When set, the contents of transfers are not hashed.
pub const NO_CONTENTS: &str = "OFFSCOPE_NO_CONTENTS";

/// Internal: the [`Launch`](crate::folder::Launch) that a process descends from.
pub const LAUNCH: &str = "OFFSCOPE_LAUNCH";
/// Internal: the run that `offscope run` has claimed.
pub const RUN: &str = "OFFSCOPE_RUN";
/// Internal: the user had turned OMPT tools off, so that no other may be started.
pub const ONLY_TOOL: &str = "OFFSCOPE_ONLY_TOOL";

/// Names the library that the CUDA driver starts.
pub const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";
/// Names the library that NVTX hands its ranges to.
pub const NVTX_INJECTION: &str = "NVTX_INJECTION64_PATH";
/// Lists the libraries that OpenCL's loader puts before the drivers.
pub const OPENCL_LAYERS: &str = "OPENCL_LAYERS";

/// The loader's list of layers with the shim added, unless it is there. The last sees calls first.
pub fn opencl_layers(shim: &Path) -> Option<OsString> {
    let old = std::env::var_os(OPENCL_LAYERS).filter(|old| !old.is_empty());
    let mut all: Vec<_> = old.iter().flat_map(std::env::split_paths).collect();
    if all.iter().any(|layer| layer == shim) {
        return None;
    }
    all.push(shim.to_owned());
    std::env::join_paths(all).ok()
}

/// The items of a list that is separated by commas, semicolons or white space.
pub fn list(text: &str) -> Vec<String> {
    let separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    text.split(separator).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Numbers and ranges of them, such as `0,4-7`. The ranges rise, and do not overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers(Vec<RangeInclusive<u32>>);

impl Numbers {
    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        let after = self.0.partition_point(|range| *range.end() < number);
        self.0.get(after).is_some_and(|range| *range.start() <= number)
    }
}

impl std::str::FromStr for Numbers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tight = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let range = |item: &String| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse().ok()?..=last.parse().ok()?)
                .filter(|range: &RangeInclusive<u32>| !range.is_empty())
        };
        let ranges: Option<Vec<_>> = list(&tight).iter().map(range).collect();
        let mut ranges =
            ranges.filter(|ranges| !ranges.is_empty()).ok_or("write numbers and ranges, such as 0,4-7")?;
        ranges.sort_by_key(|range| *range.start());
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start() <= kept.end();
            if overlaps {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            overlaps
        });
        Ok(Self(ranges))
    }
}

impl std::fmt::Display for Numbers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let item = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(item).collect::<Vec<_>>().join(","))
    }
}

/// Of numbers in rising order.
impl FromIterator<u32> for Numbers {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let numbers = Vec::from_iter(numbers);
        Self(
            numbers
                .chunk_by(|a, b| a.checked_add(1) == Some(*b))
                .map(|run| run[0]..=run[run.len() - 1])
                .collect(),
        )
    }
}

/// Launch numbers, counted from 1: `N` for the first N, `A-B`, or `A-` for all from A.
pub fn launches(text: &str) -> Result<RangeInclusive<u64>, String> {
    let number = |part: &str| part.trim().parse::<u64>().ok().filter(|number| *number > 0);
    let (first, last) = match text.split_once(['-', ':']).or(text.split_once("..")) {
        None => (Some(1), number(text)),
        Some((first, last)) if last.trim().is_empty() => (number(first), Some(u64::MAX)),
        Some((first, last)) => (number(first), number(last)),
    };
    match (first, last) {
        (Some(first), Some(last)) if first <= last => Ok(first..=last),
        _ => Err(format!(
            "{text:?} is no range of launches: write 5 for the first five, 3-10, or 3- (they count from 1)"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ranges_as_people_type_them(a in 0..50u64, b in 0..50u64, dash in " ?(-|:|\\.\\.) ?") {
            prop_assert_eq!(launches(&format!("{a}{dash}{b}")).ok(), (0 < a && a <= b).then_some(a..=b));
            prop_assert_eq!(launches(&format!(" {a}\n")).ok(), (a > 0).then_some(1..=a));
            prop_assert_eq!(launches(&format!("{a}{dash}")).ok(), (a > 0).then_some(a..=u64::MAX));
        }

        #[test]
        fn numbers_as_people_type_them(a in 0..99u32, b in 0..99u32, comma in "[,; ] ?", dash in " ?- ?") {
            let expected = (a <= b).then(|| Numbers(vec![a..=b]));
            prop_assert_eq!(&format!("{a}{comma}{a}{dash}{b}").parse().ok(), &expected);
            prop_assert_eq!(expected.as_ref().and_then(|numbers| numbers.to_string().parse().ok()), expected);
        }

        #[test]
        fn numbers_hold_what_any_of_their_ranges_does(ranges in prop::collection::vec((0..40u32, 0..9u32), 1..6)) {
            let text: String = ranges.iter().map(|(first, more)| format!("{first}-{},", first + more)).collect();
            let numbers: Numbers = text.parse().unwrap();
            for number in 0..50 {
                let expected = ranges.iter().any(|(first, more)| (*first..=first + more).contains(&number));
                prop_assert_eq!(numbers.contains(number), expected);
            }
        }

        #[test]
        fn lists_as_people_type_them(items in prop::collection::vec("[a-z_.]{1,9}", 0..5), gap in "[,; \r\n\t]{1,3}") {
            prop_assert_eq!(list(&(items.join(&gap) + &gap)), items);
        }
    }
}
