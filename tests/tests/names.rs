//! Names with control characters, quotes, a leading `=` and bytes that are no UTF-8 stay text in every output.

use offscope_tests::case::{Case, Output, run, succeeded};
use offscope_tests::compile::Compiler;
use offscope_tests::json::row;
use offscope_tests::paths::{checkout, tool};
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

/// That of the kernel in the program, where a symbol can hold no more.
const KERNEL: &str = "=\x1b[2J\u{9b}\u{202e}\"',\x7f";
const BYTES: &[u8] = b"=\x1b[2J\xc2\x9b\xe2\x80\xae\"',\x7f\n\xff";
/// What those bytes are as data, and on a terminal.
const NAME: &str = "=\x1b[2J\u{9b}\u{202e}\"',\x7f\n\u{fffd}";
const ESCAPED: &str = "=\\u{1b}[2J\\u{9b}\\u{202e}\"',\\u{7f}\\n\u{fffd}";
/// The trace's folder.
const DIR: &str = "\x1b[2J\u{9b}\u{202e} $(x)";

/// clang cannot offload from a file with a comma in its name.
fn source(case: &Case) -> std::path::PathBuf {
    case.path(&format!("{}.c", NAME.replace(',', "")))
}

/// Traces the program as a rank. Its source file, its host and itself have the name too.
fn traced() -> (Case, Output) {
    let case = Case::default().with("PMI_RANK", "0").with("PMI_SIZE", "1");
    let text = fs::read_to_string(checkout("tests/programs/names/hostile.c")).unwrap();
    let source = source(&case);
    fs::write(
        &source,
        text.replace("map(to: a_name_to_write_over)", "map(to: a_name_to_write_over) // \x1b[2J\u{9b}"),
    )
    .unwrap();
    let built = case.build_as("built", Compiler::Llvm22, source.to_str().unwrap(), &["-Iinclude"]);
    let (mut bytes, old) = (fs::read(&built).unwrap(), b";a_name_to_write_over;");
    for at in memchr::memmem::find_iter(&bytes, old).collect::<Vec<_>>() {
        bytes[at + 1..][..old.len() - 2].copy_from_slice(&[BYTES, b"over"].concat());
    }
    fs::write(&built, bytes).unwrap();
    fs::rename(built, case.path(KERNEL)).unwrap();
    fs::write(case.path("hostname"), BYTES).unwrap();
    let host = case.build_as("host.so", Compiler::Plain, "names/host.c", &["-shared", "-fPIC"]);
    let output =
        succeeded(case.offscope(&["run", "-o", DIR, "--"]).arg(case.path(KERNEL)).env("LD_PRELOAD", host));
    (case, output)
}

#[track_caller]
fn assert_inert(output: &Output) {
    let acts = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(!output.stdout.contains(acts) && !output.stderr.contains(acts), "{output:?}");
}

fn python(case: &Case, arguments: &[impl AsRef<OsStr>]) -> Value {
    let mut command = case.command(&[tool("python/bin/python")]);
    serde_json::from_str(&succeeded(command.args(arguments).env("PYTHONPATH", tool("engines"))).stdout)
        .unwrap()
}

#[test]
fn on_a_terminal() {
    let (case, of_run) = traced();
    assert_inert(&of_run);
    assert!(
        of_run.stderr.contains(&format!("{ESCAPED}over")) && of_run.stderr.contains("// \\u{1b}[2J"),
        "{of_run:?}"
    );
    // A damaged file brings the host's name into the warnings.
    let run_folder = case.path(DIR).join("run-1");
    let events = offscope_trace::folder::files_with(&run_folder, "events").unwrap().remove(0);
    fs::write(&events, [fs::read(&events).unwrap(), vec![1; 99]].concat()).unwrap();
    let (is_fine, fails) = (Some(0), Some(2));
    let commands: [(&[&str], _); 15] = [
        (&["report", "--json", DIR], is_fine),
        (&["diff", "--json", DIR, DIR], is_fine),
        (&["inspect", "--json", KERNEL], is_fine),
        (&["report", "--all", DIR], is_fine),
        (&["report", "--csv", "findings", DIR], is_fine),
        (&["report", "--range", KERNEL, DIR], fails),
        (&["report", "--kernel", DIR, DIR], fails),
        (&["report", NAME], fails),
        (&["diff", "--all", "--fail-above", "5", DIR, DIR], fails),
        (&["export", DIR, "-o", NAME], is_fine),
        (&["export", DIR, "-o", "tables", "--format", "parquet"], is_fine),
        (&["export", DIR, "-o", NAME, "--format", "parquet"], fails),
        (&["inspect", KERNEL], is_fine),
        (&["inspect", NAME], fails),
        (&["run", "--", NAME], Some(127)),
    ];
    for (arguments, status) in commands {
        let output = run(&mut case.offscope(arguments));
        assert_eq!(output.status.code(), status, "{arguments:?}: {output:?}");
        assert_inert(&output);
    }
    assert!(run(&mut case.offscope(&["run", "--", KERNEL])).stderr.contains("Did you mean $'./=\\x1b[2J"));
    assert_inert(&run(case.offscope(&["report"]).arg(OsStr::from_bytes(BYTES))));
}

#[test]
fn as_data() {
    let (case, _) = traced();
    let (report, variable) = (case.report(DIR), format!("{NAME}over"));
    let file = source(&case);
    row(&report, "kernels", json!({"name": KERNEL, "file": file}));
    row(&report, "variables", json!({"name": variable}));
    row(&report, "ranges", json!({"path": [NAME]}));
    row(&report, "processes", json!({"host": NAME, "program": case.path(KERNEL)}));

    for (table, column, cell) in
        [("variables", "name", format!("'{ESCAPED}over")), ("processes", "host", format!("'{ESCAPED}"))]
    {
        fs::write(
            case.path("table.csv"),
            succeeded(&mut case.offscope(&["report", "--csv", table, DIR])).stdout,
        )
        .unwrap();
        let script =
            "import csv, json; print(json.dumps(list(csv.DictReader(open('table.csv', encoding='utf-8')))))";
        let rows = python(&case, &["-c", script]);
        assert_eq!((rows.as_array().unwrap().len(), &rows[0][column]), (1, &json!(cell)));
    }

    succeeded(&mut case.offscope(&["export", DIR, "-o", "tables", "--format", "parquet"]));
    let script = checkout("tests/programs/tables/query.py");
    let queries = [
        "select distinct name, file, range from kernels",
        "select distinct variable from transfers",
        "select host from processes",
    ];
    assert_eq!(
        python(&case, &[&[script.to_str().unwrap(), "tables"], &queries[..]].concat()),
        json!([[{"name": KERNEL, "file": file, "range": NAME}], [{"variable": variable}], [{"host": NAME}]])
    );

    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
    let named = [("kernel", KERNEL), ("range", NAME), ("transfer", &variable)]
        .map(|(category, name)| format!("category = '{category}' AND instr(hex(name), '{}')", hex(name)));
    let sql = format!("SELECT count(DISTINCT category) FROM slice WHERE {}", named.join(" OR "));
    assert_eq!(Export::checked(&case, DIR, &[]).number(&sql), 3);
}
