//! Jobs of many ranks: one trace and one report under real launchers, and how the ranks compare.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::mpi::{BOTH_MPIS, Mpi};
use offscope_tests::paths::offscope;
use serde_json::{Value, json};

const JOB: &str = "openmp/job.c";

/// Starts the ranks as a launcher would, one after another. Those that are `skipped` never start.
fn launch(case: &Case, options: &[&str], mode: &str, skipped: &[u32]) -> Value {
    let program = case.build(JOB, &[]);
    for rank in (0..4).filter(|rank| !skipped.contains(rank)) {
        run(case.tracing(options, &[&program, mode]).env("PMI_RANK", rank.to_string()).env("PMI_SIZE", "4"));
    }
    case.report(TRACE)
}

#[test]
fn either_way_round_a_job_has_one_trace_and_one_report() {
    for mpi in BOTH_MPIS {
        let case = Case::default();
        let (program, offscope) =
            (mpi.build(&case, JOB, &["-DWITH_MPI"]), offscope().to_str().unwrap().to_owned());
        let (launcher, job) = (mpi.launcher(4), [program, "even".into()]);
        for (options, dir) in [(&["-o", TRACE][..], TRACE), (&[], "offscope-trace")] {
            let tracing = [&[&offscope[..], "run"], options, &["--"]]
                .concat()
                .into_iter()
                .map(str::to_owned)
                .collect::<Vec<_>>();
            for (earlier, words) in
                [[&launcher[..], &tracing, &job], [&tracing, &launcher, &job]].iter().enumerate()
            {
                let printed = succeeded(&mut case.command(&words.concat())).stderr;
                assert_eq!(printed.matches("Over 4 ranks").count(), 1, "{mpi:?}: {printed}");
                let report = case.report(dir);
                assert_eq!(
                    (&report["earlier_runs"], &report["complete"]),
                    (&json!(earlier), &json!(true)),
                    "{mpi:?}"
                );
                (0..4).for_each(|rank| _ = row(&report, "processes", json!({"rank": rank, "kernels": 5})));
                assert_eq!((&report["totals"]["kernels"], &report["ranks"]["size"]), (&json!(20), &json!(4)));
            }
        }
    }
}

#[test]
fn two_mpich_jobs_at_once_stay_apart() {
    let case = Case::default();
    let (program, offscope) = (Mpi::Mpich.build(&case, JOB, &["-DWITH_MPI"]), offscope());
    std::thread::scope(|scope| {
        for mode in ["even", "shared"] {
            let mut command = case.command(&Mpi::Mpich.launcher(3));
            command.arg(&offscope).args(["run", "-o", TRACE, "--", &program, mode]);
            scope.spawn(move || succeeded(&mut command));
        }
    });
    let mut shared = [1, 2].map(|run| {
        let report = case.report(&format!("{TRACE}/run-{run}"));
        (
            rows(&report, "devices", json!({"number": 0, "kernels": 5})).len(),
            report["processes"].as_array().unwrap().len(),
        )
    });
    shared.sort_unstable();
    assert_eq!(shared, [(1, 3), (3, 3)]);
}

#[test]
fn a_straggler_is_named_with_its_cause() {
    let case = Case::default();
    let report = launch(&case, &[], "straggler", &[]);
    let first = &report["ranks"]["stragglers"][0];
    assert_eq!((&first["rank"], &first["mostly"]), (&json!(2), &json!("kernels")));
    let mut times: Vec<_> = report["processes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|process| number(&process["time"]["kernels_ns"]))
        .collect();
    times.sort_by(f64::total_cmp);
    for spread in [&report["ranks"]["time"]["kernels"], &report["kernels"][0]["over_ranks"]] {
        assert_eq!(
            ["least_ns", "median_ns", "most_ns"].map(|field| number(&spread[field])),
            [times[0], times[1], times[3]]
        );
        assert_eq!(spread["most_rank"], 2);
    }
    assert!(case.text().contains("Straggler: rank 2"));
    assert_eq!(rows(&report, "findings", json!({"kind": "shared_device"})).len(), 0);
}

#[test]
fn ranks_that_share_a_device_beside_an_idle_one_are_flagged() {
    let report = launch(&Case::default(), &[], "shared", &[]);
    let summary =
        row(&report, "findings", json!({"kind": "shared_device", "count": 4}))["summary"].as_str().unwrap();
    assert!(
        summary.contains("ranks 0-3 share device 0") && summary.contains("devices 1-3 are idle"),
        "{summary}"
    );
}

#[test]
fn ranks_that_died_or_are_missing_are_listed() {
    let report = launch(&Case::default(), &[], "killed", &[2]);
    assert_eq!((&report["ranks"]["died"], &report["ranks"]["missing"]), (&json!([1, 3]), &json!([2])));
    assert_eq!(report["ranks"]["failed"], json!([0]));
    assert_warns(&report, "1 of the job's 4 ranks (2)");
    assert_eq!((&report["complete"], &report["totals"]["kernels"]), (&json!(false), &json!(10)));
}

#[test]
fn only_the_chosen_ranks_are_traced() {
    let case = Case::default();
    let program = Mpi::Mpich.build(&case, JOB, &["-DWITH_MPI"]);
    succeeded(
        &mut case.tracing(
            &["--ranks", "0, 2"],
            &[Mpi::Mpich.launcher(4), vec![program, "shared".into()]].concat(),
        ),
    );
    for report in [case.report(TRACE), launch(&case, &["--ranks", "0,2"], "shared", &[])] {
        let ranks: Vec<_> =
            report["processes"].as_array().unwrap().iter().map(|process| &process["rank"]).collect();
        assert_eq!(
            json!([ranks, report["ranks"]["missing"], report["warnings"], report["findings"]]),
            json!([[0, 2], [], [], []])
        );
    }
}

#[test]
fn summaries_are_a_cache_that_any_reader_rebuilds() {
    let case = Case::default();
    let report = launch(&case, &["--atomics", "--counters"], "even", &[]);
    let (summaries, events) = (case.files("summary"), case.files("events"));
    assert_eq!(summaries.len(), 4);

    // The report reads no events while their files seem unchanged.
    let modified = events[0].metadata().unwrap().modified().unwrap();
    let intact = std::fs::read(&events[0]).unwrap();
    std::fs::write(&events[0], vec![0; intact.len()]).unwrap();
    std::fs::File::open(&events[0]).unwrap().set_modified(modified).unwrap();
    assert_eq!(case.report(TRACE), report);
    std::fs::write(&events[0], &intact[..intact.len() - 9]).unwrap();
    assert_warns(&case.report(TRACE), "is damaged");
    std::fs::write(&events[0], intact).unwrap();

    let mut damaged = std::fs::read(&summaries[1]).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    std::fs::write(&summaries[1], damaged).unwrap();
    std::fs::remove_file(&summaries[2]).unwrap();
    assert_eq!((case.report(TRACE), case.files("summary")), (report, summaries));
}
