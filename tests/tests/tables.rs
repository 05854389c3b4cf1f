//! The Parquet export, read by DuckDB, pandas and Dask, and the report as CSV.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::paths::{checkout, tool};
use serde_json::{Value, json};
use std::fs;

const OUT: &str = "out";
const KERNELS: &str = "select any_value(name) as name, file, line, count(*) as count, sum(duration_ns) as total_ns, \
    count_if(host_fallback) as host_fallbacks from kernels group by symbol, file, line";
const TRANSFERS: &str = "select variable, file, line, direction, map_type, device, count(*) as count, \
    sum(bytes) as bytes, sum(duration_ns) as total_ns from transfers group by variable, file, line, function, address, \
    api, direction, map_type, device";

/// Rank `r` launches `steps * (r + 1)` kernels, and has one fall back.
fn job(case: &Case, ranks: u32, steps: &str) {
    let program = case.build("tables/named.c", &["-Iinclude"]);
    for rank in 0..ranks {
        let mut command = case.tracing(&[], &[&program, steps]);
        command.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", ranks.to_string());
        succeeded(command.env("OMP_TARGET_OFFLOAD", "default"));
    }
}

fn export(case: &Case, dir: &str, options: &[&str]) -> std::process::Command {
    case.offscope(&[&["export", dir, "-o", OUT, "--format", "parquet"], options].concat())
}

fn python(case: &Case, script: &str, arguments: &[&str]) -> Value {
    let mut command = case.command(&[tool("python/bin/python"), checkout(script)]);
    serde_json::from_str(&succeeded(command.args(arguments).env("PYTHONPATH", tool("engines"))).stdout)
        .unwrap()
}

fn query(case: &Case, queries: &[&str]) -> Value {
    python(case, "tests/programs/tables/query.py", &[&[OUT], queries].concat())
}

/// The rows are the report's, in any order, as far as their fields go.
#[track_caller]
fn assert_same(rows: &Value, reported: &Value) {
    let fields = rows[0].as_object().expect("a row").keys().filter(|field| *field != "symbol");
    let [found, expected] = [rows, reported].map(|rows| {
        let line =
            |row: &Value| fields.clone().map(|field| format!("{field}={} ", row[field])).collect::<String>();
        let mut lines: Vec<_> = rows.as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    });
    assert_eq!(found, expected);
}

fn partitions(case: &Case) -> usize {
    fs::read_dir(case.path("out/kernels")).unwrap().count()
}

#[test]
fn ranks_exported_side_by_side_add_up_to_the_report() {
    let case = Case::default();
    // The last rank fills more than one group of rows.
    job(&case, 3, "50000");
    std::thread::scope(|scope| {
        for rank in ["0", "1", "2"] {
            let mut command = export(&case, TRACE, &["--rank", rank]);
            scope.spawn(move || assert_eq!(succeeded(&mut command).stderr, ""));
        }
    });
    succeeded(&mut export(&case, TRACE, &["--rank", "1"]));
    let (report, answers) = (
        case.report(TRACE),
        query(
            &case,
            &[
                KERNELS,
                TRANSFERS,
                "select rank, pid, count(*) as kernels, any_value(p.duration_ns) as wall_ns \
                 from kernels join processes p using (rank, host, pid) where complete group by all",
                "select count(*) as count, sum(bytes) as bytes from memory where operation = 'allocate'",
                "select count(*) as count from kernels k join calls c using (rank, pid, call) where c.kind = 'api' \
                 and not host_fallback and k.start_ns >= c.start_ns and k.duration_ns <= c.duration_ns",
                "select table_name, column_name from duckdb_columns() where not internal",
                "select range, count(*) as count from kernels where rank = 0 group by all order by 1",
                "select range, count(*) as count from calls where kind = 'range' group by all order by 1",
            ],
        ),
    );
    assert_same(&answers[0], &report["kernels"]);
    assert_same(&answers[1], &report["transfers"]);
    assert_same(&answers[2], &report["processes"]);
    assert_same(&answers[3], &json!([report["totals"]["allocations"]]));
    assert_eq!(answers[4][0]["count"], 300_000);
    assert_eq!(answers[6], json!([{"range": "solve/sum", "count": 50_000}, {"range": null, "count": 1}]));
    assert_eq!(answers[7], json!([{"range": "solve", "count": 3}, {"range": "solve/sum", "count": 3}]));
    let manual = fs::read_to_string(checkout("docs/tables.md")).unwrap();
    for column in answers[5].as_array().unwrap().iter().filter(|column| column["table_name"] != "frame") {
        let names =
            ["table_name", "column_name"].map(|field| format!("`{}`", column[field].as_str().unwrap()));
        assert!(names.iter().all(|name| manual.contains(name)), "{column} is not in the manual");
    }
}

#[test]
fn dask_computes_the_reports_kernel_table() {
    let case = Case::default();
    // Up to 128 launches, the report's quantiles are exact.
    job(&case, 4, "12");
    succeeded(&mut export(&case, TRACE, &[]));
    let table = python(&case, "examples/dask/kernel_table.py", &[OUT]);
    assert_eq!((&table[0]["count"], table[0]["p99_ns"].is_u64()), (&json!(120), true));
    assert_same(&table, &case.report(TRACE)["kernels"]);
}

#[test]
fn old_traces_of_a_gpu_and_of_a_killed_process_are_exported() {
    for (name, is_complete) in [("h100", true), ("killed", false)] {
        let (case, dir) = (Case::default(), checkout("tests/fixtures/format-1").join(name));
        let said = succeeded(&mut export(&case, dir.to_str().unwrap(), &[])).stderr;
        assert_eq!(said.contains("cut short"), !is_complete, "{said}");
        let report = case.report(dir.to_str().unwrap());
        let answers = query(&case, &[KERNELS, TRANSFERS, "select complete from processes"]);
        assert_same(&answers[0], &report["kernels"]);
        assert_same(&answers[1], &report["transfers"]);
        assert_eq!(answers[2], json!([{"complete": is_complete}]));
    }
}

#[test]
fn runs_are_never_mixed_and_other_files_never_lost() {
    let case = Case::default();
    job(&case, 3, "1");
    job(&case, 2, "1");
    job(&case, 2, "2");
    let refuses = |dir, options: &[&str], cause| {
        let output = run(&mut export(&case, dir, options));
        assert!(output.status.code() == Some(2) && output.stderr.contains(cause), "{output:?}");
    };
    fs::create_dir_all(case.path("out/kernels")).unwrap();
    refuses("trace/run-1", &[], "in the way");
    fs::remove_dir(case.path("out/kernels")).unwrap();
    succeeded(&mut export(&case, "trace/run-1", &[]));
    let notes = ["out/notes", "out/calls/rank=2/notes"].map(|name| case.path(name));
    notes.iter().for_each(|path| fs::write(path, "mine").unwrap());
    refuses("trace/run-2", &["--rank", "0"], "another run");
    refuses("trace/run-1", &["--rank", "0", "--device", "0"], "other filters");
    refuses("trace/run-1", &["--rank", "7"], "no such rank");

    let mut full =
        case.command(&["sh", "-c", "ulimit -f 1; exec \"$0\" export trace -o out --format parquet"]);
    assert_eq!(run(full.arg(offscope_tests::paths::offscope())).status.code(), Some(2));
    assert_eq!(partitions(&case), 3);
    succeeded(&mut export(&case, "trace/run-2", &[]));
    assert_eq!(partitions(&case), 2);
    refuses("trace/run-3", &["--rank", "1"], "another run");

    let theirs = case.path("out/kernels/rank=1/offscope.parquet");
    fs::write(&theirs, "mine").unwrap();
    refuses("trace/run-3", &[], "in the way");
    notes.iter().chain([&theirs]).for_each(|path| assert_eq!(fs::read(path).unwrap(), b"mine"));
    let mut names = fs::read_dir(case.path(OUT)).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().contains("partial")));
}

#[test]
fn csv_has_the_reports_figures_and_its_names_as_text() {
    let case = Case::default();
    job(&case, 2, "200");
    let report = case.report(TRACE);
    for table in ["kernels", "variables", "transfers", "memory", "findings", "devices", "processes"] {
        let text = succeeded(&mut case.offscope(&["report", "--csv", &table.to_uppercase(), TRACE])).stdout;
        fs::write(case.path("table.csv"), text).unwrap();
        let script = "import csv, json; print(json.dumps(list(csv.DictReader(open('table.csv')))))";
        let read = succeeded(case.command(&[tool("python/bin/python")]).args(["-c", script])).stdout;
        let (rows, expected) =
            (serde_json::from_str::<Vec<Value>>(&read).unwrap(), report[table].as_array().unwrap());
        assert!(rows.len() == expected.len() && !rows.is_empty(), "{table}");
        for (row, expected) in rows.iter().zip(expected) {
            for (column, cell) in row.as_object().unwrap() {
                let cell = cell.as_str().unwrap();
                assert!(expected.get(column.split('.').next().unwrap()).is_some(), "{table} has no {column}");
                match expected.pointer(&format!("/{}", column.replace('.', "/"))).unwrap_or(&Value::Null) {
                    Value::Null => assert_eq!(cell, ""),
                    Value::String(text) if text.starts_with('=') => assert_eq!(cell, format!("'{text}")),
                    Value::String(text) => assert_eq!(cell, text),
                    other => assert_eq!(serde_json::from_str::<Value>(cell).unwrap(), *other),
                }
            }
        }
        assert!(table != "kernels" || rows[0]["file"] == "'=SUM(1,\"2\").c", "{}", rows[0]);
    }
}
