//! The host's waits for devices, and work that it never waits for.

use offscope_tests::case::{Case, TRACE};
use offscope_tests::compile::{BOTH_LLVMS, Compiler};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::line;
use offscope_tests::perfetto::Export;
use serde_json::json;

const DEFERRED: &str = "openmp/deferred.c";
const HASTY: &str = "opencl/hasty.c";

#[test]
fn waiting_for_nowait_regions_is_not_host_code() {
    for (compiler, binding) in BOTH_LLVMS.into_iter().zip(["-Wl,-z,now", "-Wl,-z,lazy"]) {
        let case = Case::default();
        let program = case.build_as("program", compiler, DEFERRED, &[binding]);
        let report = case.trace_exactly(&[&program, "3"]);
        assert!(
            number(&report["totals"]["waited_ns"]) > 1e8
                && rows(&report, "findings", json!({"kind": "idle_waiting"})).is_empty()
        );
        let waits = "SELECT name, extract_arg(arg_set_id, 'debug.line'), count(*) FROM slice \
            WHERE category = 'wait' GROUP BY 1, 2 ORDER BY 2";
        let expected = [
            ("taskwait", "all", 3),
            ("taskgroup", "group", 1),
            ("taskwait depend", "depend", 1),
            ("taskwait", "last", 1),
        ];
        assert_eq!(
            Export::checked(&case, TRACE, &[]).rows(waits),
            expected.map(|(name, mark, count)| format!("{name},{},{count}", line(DEFERRED, mark)))
        );
    }
}

#[test]
fn a_line_that_waits_for_each_short_kernel_is_a_finding() {
    let case = Case::default();
    let program = case.build_as("hasty", Compiler::Plain, HASTY, &["-lOpenCL"]);
    let found = json!({"kind": "idle_waiting", "line": line(HASTY, "wait")});
    let report = case.trace(&[&program, "each"]);
    let finding = row(&report, "findings", found.clone());
    assert!(finding["count"] == 1000 && number(&finding["cost_ns"]) <= number(&report["time"]["waiting_ns"]));
    assert!(rows(&case.trace(&[&program, "once"]), "findings", found).is_empty());
}

#[test]
fn an_unmap_at_exit_loses_nothing_and_a_kernel_is_told_of() {
    let case = Case::default();
    let program = case.build_as("hasty", Compiler::Plain, HASTY, &["-lOpenCL"]);
    let report = case.trace(&[&program, "unmap"]);
    assert!(report["complete"] == true && report["time"]["transfers_ns"].is_u64(), "{}", report["warnings"]);
    let report = case.trace(&[&program, "kernel"]);
    assert_eq!(report["lost_events"], 1);
    assert_warns(&report, "clFinish");
}
