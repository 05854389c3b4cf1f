//! Whole jobs: the merged report and the viewer, as the ranks grow.

use crate::measure::{Sample, best_of_three, heading, measure};
use offscope_tests::case::{Case, TRACE};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::json::number;

/// Of nine events each.
const CONSTRUCTS: &str = "11112";
pub const OPEN_FILES: libc::rlim_t = 1024;

pub fn limit_open_files() {
    // SAFETY: the limit is plain data, and holds for this process and those that it starts.
    unsafe {
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: OPEN_FILES, rlim_max: OPEN_FILES })
    };
}

pub fn run() {
    limit_open_files();
    let jobs = [128, 1024].map(job);
    heading(
        &format!("Ranks of 100,000 events each, under a limit of {OPEN_FILES} open files, best of 3"),
        &["Ranks", "Events", "Report", "Memory", "With no summaries left", "Memory"],
    );
    for (ranks, case) in &jobs {
        let report = |rebuilds: bool| {
            let Sample { wall_ns, peak_mib, .. } = best_of_three(|| {
                case.files("summary")
                    .iter()
                    .filter(|_| rebuilds)
                    .for_each(|file| std::fs::remove_file(file).unwrap());
                measure(&mut case.offscope(&["report", TRACE]))
            });
            format!("{:.2} s | {peak_mib:.0} MiB", wall_ns / 1e9)
        };
        let events = number(&case.report(TRACE)["events"]) / 1e6;
        println!("| {ranks} | {events:.1} million | {} | {} |", report(false), report(true));
    }
    crate::viewer::time(jobs.map(|(ranks, case)| (format!("{ranks} ranks"), case)));
}

/// Records a job's ranks, as many at a time as there are processors.
pub fn job(ranks: usize) -> (usize, Case) {
    let (case, processors) = (Case::default(), std::thread::available_parallelism().unwrap().get());
    let tiny = compile(Compiler::Llvm22, "benchmarks/programs/tiny.c", &["-g"], &case.path("tiny"));
    let record = |rank: usize| {
        let mut command = case.tracing(&[], &[tiny.to_str().unwrap(), CONSTRUCTS, "1"]);
        measure(command.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", ranks.to_string()));
    };
    std::thread::scope(|scope| {
        (0..processors)
            .for_each(|first| _ = scope.spawn(move || (first..ranks).step_by(processors).for_each(record)));
    });
    (ranks, case)
}
