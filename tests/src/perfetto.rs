//! Asks Perfetto's real trace processor about an export.

use crate::case::{Case, succeeded};
use crate::paths::{checkout, tool};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;

pub struct Export(pub PathBuf);

impl Export {
    /// Exports a trace, and asserts that Perfetto finds in it what the report says, under the same filters.
    pub fn checked(case: &Case, dir: &str, filters: &[&str]) -> Self {
        let export = Self(case.path("run.pftrace"));
        succeeded(case.offscope(&["export", dir, "-o", "run.pftrace"]).args(filters));
        let report: Value =
            serde_json::from_str(&succeeded(case.offscope(&["report", "--json", dir]).args(filters)).stdout)
                .unwrap();
        let whole = |value: &Value| value.as_u64().unwrap_or(0);
        let totals = &report["totals"];

        let mut figures = vec![
            ("SELECT count(*) FROM slice WHERE category = 'kernel'".to_owned(), whole(&totals["kernels"])),
            ("SELECT sum(dur) FROM slice WHERE category = 'kernel'".to_owned(), report["kernels"].as_array().unwrap().iter().map(|kernel| whole(&kernel["total_ns"])).sum()),
            ("SELECT sum(dur) FROM slice WHERE category = 'wait'".to_owned(), whole(&totals["waited_ns"])),
            ("SELECT count(*) FROM slice WHERE dur < 0".to_owned(), 0),
            ("SELECT sum(value) FROM stats WHERE name GLOB '*track_event*errors' OR name GLOB 'flow_*' OR name GLOB 'misplaced*'".to_owned(), 0),
        ];
        let way = |name: &str| {
            (
                name.to_owned(),
                format!("category = 'transfer' AND extract_arg(arg_set_id, 'debug.direction') = '{name}'"),
            )
        };
        let others = [("fills", "fill"), ("allocations", "allocation")]
            .map(|(total, category)| (total.to_owned(), format!("category = '{category}'")));
        for (total, which) in
            ["to_device", "from_device", "device_to_device"].map(way).into_iter().chain(others)
        {
            for (field, sum) in [
                ("count", "count(*)"),
                ("total_ns", "sum(dur)"),
                ("bytes", "sum(extract_arg(arg_set_id, 'debug.bytes'))"),
            ] {
                figures
                    .push((format!("SELECT {sum} FROM slice WHERE {which}"), whole(&totals[&total][field])));
            }
        }
        let arrows = "FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in";
        let line = |slice| format!("extract_arg({slice}.arg_set_id, 'debug.line')");
        figures.push((
            format!(
                "SELECT count(*) {arrows} WHERE a.category != 'launch' OR a.ts > b.ts OR {} != {}",
                line("a"),
                line("b")
            ),
            0,
        ));
        // A range of time may part a kernel from its launch.
        if !filters.contains(&"--from") {
            let launched = whole(&totals["kernels"]) - whole(&totals["host_fallbacks"]);
            figures.push((
                format!("SELECT count(DISTINCT b.id) {arrows} WHERE b.category = 'kernel'"),
                launched,
            ));
        }

        let columns: Vec<_> = figures.iter().map(|(sql, _)| format!("ifnull(({sql}), 0)")).collect();
        let found = export.rows(&format!("SELECT {}", columns.join(", ")));
        for ((sql, expected), found) in figures.iter().zip(found[0].split(',')) {
            assert_eq!(found, expected.to_string(), "{sql}");
        }
        export
    }

    /// Takes the SQL as its last argument.
    pub fn command(&self) -> Command {
        let mut command = Command::new("node");
        let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        command
            .env("PATH", std::env::join_paths([tool("python/bin")].into_iter().chain(path)).unwrap())
            .env("XDG_CACHE_HOME", tool(""));
        command.arg(checkout("tests/perfetto-sql")).arg(&self.0);
        command
    }

    /// Each row as a line of CSV. Any error that Perfetto counted fails the test.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        succeeded(self.command().args(["--strict", sql])).stdout.lines().skip(1).map(str::to_owned).collect()
    }

    pub fn number(&self, sql: &str) -> u64 {
        self.rows(sql)[0].parse().unwrap()
    }
}
