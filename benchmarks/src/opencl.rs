//! OpenCL on PoCL, beside the OpenCL Intercept Layer.

use crate::measure::{OUTPUT, Sample, Tool, compare, heading, peer};
use offscope_tests::case::{Case, TRACE};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::paths::{checkout, tool};
use std::collections::BTreeMap;
use std::path::Path;

const ROUNDS: usize = 7;

pub fn run() {
    let cliloader = peer("CLILOADER", "cliloader");
    let logging = |path| {
        Tool::named("cliloader -ccl -cdt").command(path, &["-q", "-ccl", "-cdt", "--dump-dir", OUTPUT])
    };
    let tools: Vec<_> = [Tool::named("untraced"), Tool::offscope()]
        .into_iter()
        .chain(cliloader.clone().map(logging))
        .collect();
    // Threads on two cores wake each other at a cost that varies by more than any tool adds.
    for (device, launches, batch) in [
        ("basic", 100_000, 1),
        ("basic", 100_000, 100),
        ("basic", 1_000_000, 100),
        ("pthread", 50_000, 100),
        ("pthread", 10_000, 1),
    ] {
        let case = Case::default().with("POCL_DEVICES", device).with("POCL_MAX_PTHREAD_COUNT", "1");
        launch(&case, device, &tools, launches, batch);
    }
    cliloader.inspect(|path| counts(path));
}

fn launch(case: &Case, device: &str, tools: &[Tool], launches: usize, batch: usize) {
    let program =
        compile(Compiler::Plain, "benchmarks/programs/enqueue.c", &["-g", "-lOpenCL"], &case.path("enqueue"));
    let rounds = ROUNDS.min(3_000_000 / launches);
    let samples = compare(
        case,
        tools,
        &["taskset", "-c", "0", program.to_str().unwrap(), &launches.to_string(), &batch.to_string()],
        rounds,
    );
    let median = |tool: usize, figure: fn(&Sample) -> f64| samples[tool].quantile(0.5, figure);
    let title = format!(
        "{launches} launches on PoCL's {device} device and one core, a wait after each {batch}, {:.0} ns each untraced, median of {rounds}",
        median(0, |sample| sample.printed)
    );
    heading(&title, &["Tool", "Added time per launch", "Added memory", "On disk per launch"]);
    for (index, tool) in tools.iter().enumerate().skip(1) {
        let added = |figure| median(index, figure) - median(0, figure);
        let (time, memory) = (added(|sample| sample.printed), added(|sample| sample.peak_mib));
        let disk = median(index, |sample| sample.disk_bytes) / launches as f64;
        println!("| {} | {time:.0} ns | {memory:.1} MiB | {disk:.1} B |", tool.name);
    }
}

/// Holds the count of each kernel, and of each function that moves data, against the peer's.
fn counts(cliloader: &Path) {
    let case = Case::default().with("PYTHONPATH", tool("pyopencl"));
    let script = vec![tool("python/bin/python"), checkout("tests/programs/opencl/arrays.py")];
    let clpeak = peer("CLPEAK", "clpeak").map(|path| {
        let tests = ["--global-bandwidth", "--transfer-bandwidth", "--kernel-latency"];
        ("clpeak", [path].into_iter().chain(tests.map(Into::into)).collect())
    });
    heading("Commands", &["Program", "Kernel or function", "offscope", "cliloader -c"]);
    for (name, words) in [("pyopencl", script)].into_iter().chain(clpeak) {
        let mut both = BTreeMap::<String, [u64; 2]>::new();
        let quiet = |mut command: std::process::Command| command.output().unwrap();
        quiet(case.tracing(&[], &words));
        let report = case.report(TRACE);
        for (table, field) in [("kernels", "name"), ("transfers", "api")] {
            for row in report[table].as_array().unwrap() {
                both.entry(row[field].as_str().unwrap().into()).or_default()[0] +=
                    row["count"].as_u64().unwrap();
            }
        }
        both.entry("clEnqueueFillBuffer".into()).or_default()[0] =
            report["totals"]["fills"]["count"].as_u64().unwrap();
        // The copy that a buffer is created with is no command.
        both.remove("clCreateBuffer");

        // Its call log, since its table of device times leaves maps out.
        let mut logging = case.command(&[cliloader]);
        logging.arg("-c").args(&words);
        for line in String::from_utf8_lossy(&quiet(logging).stderr).lines() {
            let Some(call) = line.strip_prefix(">>>> ").filter(|call| call.starts_with("clEnqueue")) else {
                continue;
            };
            // A kernel's name follows its function's, in brackets.
            let call = call.strip_prefix("clEnqueueNDRangeKernel( ").unwrap_or(call);
            both.entry(call.split([' ', '(', ':']).next().unwrap_or(call).into()).or_default()[1] += 1;
        }
        for (function, [ours, theirs]) in both.into_iter().filter(|(_, counts)| *counts != [0; 2]) {
            println!(
                "| {name} | {function} | {ours} | {theirs}{} |",
                if ours == theirs { "" } else { " (differs)" }
            );
        }
    }
}
