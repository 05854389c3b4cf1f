//! `offscope diff`, on programs whose changes are known.

use offscope_tests::case::{Case, run, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::json::{assert_warns, number, row, rows};
use serde_json::{Value, json};

const EDITED: &str = "diff/edited.c";

fn record(case: &Case, dir: &str, words: &[&str]) {
    run(case.offscope(&["run", "--quiet", "-o", dir]).args(words).env("OMP_TARGET_OFFLOAD", "default"));
}

fn diff(case: &Case, before: &str, after: &str) -> Value {
    serde_json::from_str(&succeeded(&mut case.offscope(&["diff", "--json", before, after])).stdout).unwrap()
}

fn gate(case: &Case, before: &str, after: &str, limit: &str) -> (i32, String) {
    let output = run(&mut case.offscope(&["diff", before, after, "--fail-above", limit]));
    (output.status.code().unwrap(), output.stderr)
}

#[test]
fn kernels_are_followed_through_an_edit_and_a_rebuild_in_place() {
    let case = Case::default();
    record(&case, "old", &["--", &case.build(EDITED, &[]), "2000"]);
    record(&case, "new", &["--", &case.build(EDITED, &["-DEDITED"]), "40000"]);
    let diff = diff(&case, "old", "new");
    assert_eq!(rows(&diff, "kernels", json!({})).len(), 4);
    for (line, was) in [(100, json!(null)), (102, json!(104)), (104, json!(102)), (106, json!(100))] {
        assert_eq!(row(&diff, "kernels", json!({"line": line}))["before"]["line"], was);
    }
    for (line, verdict) in [(100, "new"), (104, "slower"), (106, "noise")] {
        row(&diff, "kernels", json!({"line": line, "verdict": verdict}));
    }
    let slowed = row(&diff, "kernels", json!({"line": 104}));
    let totals = ["old", "new"].map(|dir| case.report(dir));
    let [old, new] = [(0, 102), (1, 104)]
        .map(|(side, line)| number(&row(&totals[side], "kernels", json!({"line": line}))["total_ns"]));
    assert_eq!(number(&slowed["change_ns"]), new - old);
    row(
        &diff,
        "variables",
        json!({"name": "added", "before": null, "change_count": 40, "change_bytes": 160}),
    );
    row(&diff, "variables", json!({"name": "first", "change_count": 0, "change_bytes": 0}));
    assert_eq!(diff["findings"]["fixed"], json!([]));
    row(&self::diff(&case, "new", "old"), "kernels", json!({"line": 102, "verdict": "faster"}));

    let text = succeeded(&mut case.offscope(&["diff", "old", "new"])).stdout;
    assert!(
        text.lines().any(|line| line.contains("edited.c:104 (was 102)") && line.ends_with("slower")),
        "{text}"
    );
}

#[test]
fn the_limit_decides_only_what_the_traces_tell() {
    let case = Case::default();
    let program = case.build(EDITED, &[]);
    record(&case, "quick", &["--", &program, "2000"]);
    record(&case, "slow", &["--", &program, "40000"]);
    let growth = number(&diff(&case, "quick", "slow")["change_percent"]);
    assert_eq!(gate(&case, "quick", "slow", &format!("{:.2} %", growth - 0.1)).0, 1);
    assert_eq!(gate(&case, "quick", "slow", &format!("{:.2}", growth + 0.1)).0, 0);
    assert_eq!(gate(&case, "slow", "quick", "0").0, 0);
    assert_eq!(gate(&case, "slow", "slow", "0%").0, 0);
    assert_warns(&diff(&case, "slow", "slow/run-1"), "the same run");

    record(&case, "empty", &["--", "true"]);
    ["fail", "die", "fallback"].iter().for_each(|mode| record(&case, mode, &["--", &program, "2000", mode]));
    for (dir, cause) in
        [("empty", "nothing was traced"), ("fail", "status 1"), ("die", "SIGKILL"), ("fallback", "fell back")]
    {
        // Its time is the smaller, but the rest of its work could have taken any.
        for (before, after) in [("slow", dir), (dir, "slow")] {
            let (status, said) = gate(&case, before, after, "5");
            assert!(status == 2 && said.contains(cause), "{before} to {after}: {status}, {said}");
        }
        assert_warns(&diff(&case, "slow", dir), cause);
        assert_eq!(diff(&case, "slow", dir)["findings"]["fixed"], json!([]));
    }
    record(&case, "slow-and-dead", &["--", &program, "300000", "die"]);
    assert_eq!(gate(&case, "quick", "slow-and-dead", "5").0, 1);

    for (after, limit, cause) in
        [("absent", "5", "absent"), ("slow", "2,5", "comma"), ("slow", "-5", "below 0")]
    {
        let (status, said) = gate(&case, "quick", after, limit);
        assert!(status == 2 && said.contains(cause), "{status}, {said}");
    }
}

#[test]
fn a_finding_is_fixed_only_if_the_later_run_could_have_shown_it() {
    let case = Case::default();
    let [wasteful, fixed] = ["wasteful", "fixed"].map(|name| {
        let built =
            compile(Compiler::Llvm22, &format!("examples/filter/{name}.c"), &["-g"], &case.path(name));
        built.to_str().unwrap().to_owned()
    });
    record(&case, "old", &["--", &wasteful]);
    record(&case, "again", &["--", &wasteful]);
    record(&case, "blind", &["--no-contents", "--", &wasteful]);
    record(&case, "new", &["--", &fixed]);
    let lists = |before, after| {
        let diff = diff(&case, before, after);
        let has = |list: &&str| diff["findings"][*list].to_string().contains("\"duplicate_transfer\"");
        ["fixed", "new", "remaining", "unchecked"].into_iter().filter(has).collect::<Vec<_>>()
    };
    assert_eq!(lists("old", "new"), ["fixed"]);
    assert_eq!(lists("new", "old"), ["new"]);
    assert_eq!(lists("old", "again"), ["remaining"]);
    assert_eq!(lists("old", "blind"), ["unchecked"]);
    let diff = diff(&case, "old", "new");
    assert!(number(&diff["variables"][0]["change_bytes"]) < 0.0);
    assert!(rows(&diff, "kernels", json!({"before": null})).is_empty());
}
