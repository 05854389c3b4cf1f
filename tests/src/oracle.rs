//! What a trace should hold, from sources that offscope does not read.

use serde_json::Value;
use std::path::Path;

/// Launches, and the number and bytes of copies each way.
#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub kernels: u64,
    pub to_device: (u64, u64),
    pub from_device: (u64, u64),
}

impl Totals {
    /// From what `LIBOMPTARGET_INFO=48` prints.
    pub fn of_log(log: &str) -> Self {
        let copies = |phrase: &str| {
            let size = |rest: &str| rest.split_once("Size=")?.1.split(',').next()?.parse::<u64>().ok();
            log.split(phrase)
                .skip(1)
                .fold((0, 0), |(count, bytes), rest| (count + 1, bytes + size(rest).expect("a size")))
        };
        Self {
            kernels: log.matches("Launching kernel ").count() as u64,
            to_device: copies("Copying data from host to device"),
            from_device: copies("Copying data from device to host"),
        }
    }

    pub fn of_report(report: &Value) -> Self {
        let totals = &report["totals"];
        let known = |value: &Value| {
            value.as_u64().unwrap_or_else(|| panic!("unknown totals: {totals} {}", report["warnings"]))
        };
        let copies = |way: &str| (known(&totals[way]["count"]), known(&totals[way]["bytes"]));
        Self {
            kernels: known(&totals["kernels"]) - known(&totals["host_fallbacks"]),
            to_device: copies("to_device"),
            from_device: copies("from_device"),
        }
    }
}

/// The number of the line that ends in the comment `// @mark`.
pub fn marked_line(source: &Path, mark: &str) -> usize {
    let text = std::fs::read_to_string(source).unwrap();
    1 + text
        .lines()
        .position(|line| line.ends_with(&format!("// @{mark}")))
        .unwrap_or_else(|| panic!("no @{mark} in {}", source.display()))
}

/// As [`marked_line`], for a file of `tests/programs`.
pub fn line(source: &str, mark: &str) -> usize {
    marked_line(&crate::paths::checkout("tests/programs").join(source), mark)
}
