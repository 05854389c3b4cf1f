//! The environment variables by which `offscope run`, or a user, sets up the shim.

use std::ops::RangeInclusive;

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

/// The items of a list that is separated by commas, semicolons or white space.
pub fn list(text: &str) -> Vec<String> {
    let separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    text.split(separator).filter(|item| !item.is_empty()).map(str::to_owned).collect()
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
        fn lists_as_people_type_them(items in prop::collection::vec("[a-z_.]{1,9}", 0..5), gap in "[,; \r\n\t]{1,3}") {
            prop_assert_eq!(list(&(items.join(&gap) + &gap)), items);
        }
    }
}
