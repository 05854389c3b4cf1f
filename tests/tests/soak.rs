//! A long run, and many that are killed.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Background, TRACE, wait_for};
use offscope_tests::json::assert_warns;
use offscope_tests::on_backends;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

const THREADS: u64 = 4;

on_backends! {
    forty_kills: llvm_22 gcc opencl cuda rocm;
}

#[test]
fn a_hundred_million_events_in_flat_memory() {
    /// The call, an allocation, two copies, the kernel and a free.
    const EVENTS_EACH: u64 = 6;
    const KERNELS_EACH: u64 = 4_200_000;
    let backend = Backend::Llvm22;
    let (case, program) = backend.prepare("soak.c");
    let mut command = case.tracing(&[], &[program, THREADS.to_string(), KERNELS_EACH.to_string()]);
    // This may take longer than other commands are given.
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

    let peaks: Vec<u64> =
        str::from_utf8(&output.stdout).unwrap().lines().map(|kib| kib.parse().unwrap()).collect();
    println!("peak KiB after each tenth: {peaks:?}");
    assert!(peaks.len() == 10 && peaks[9] < peaks[0] + 1024, "{peaks:?}");

    let report = case.report(TRACE);
    backend.assert_offloaded(&report, THREADS * KERNELS_EACH);
    let (events, least) = (report["events"].as_u64().unwrap(), THREADS * KERNELS_EACH * EVENTS_EACH);
    println!("{events} events in {} bytes", case.files("events")[0].metadata().unwrap().len());
    // The others are of the start-up.
    assert!(report["complete"] == true && (least..least + 10).contains(&events), "{events}");
}

fn forty_kills(backend: Backend) {
    let (case, program) = backend.prepare("soak.c");
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[backend as u8; 32]);
    let counts = || {
        let bytes = std::fs::read(case.path("counts")).ok()?;
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
        <[u64; 3]>::try_from(words).ok()
    };
    let mut late = 0;
    for _ in 0..40 {
        // From the start-up, to past the first chunks.
        let (kernels, pause) = ((1 << (random.next_u32() % 15)) - 1, random.next_u64() % 3000);
        let run = Background::start(&mut case.tracing(&[], &[&program, &THREADS.to_string(), "0"]));
        let [pid, ..] =
            wait_for("the moment", || counts().filter(|[pid, _, done]| *pid != 0 && *done >= kernels));
        std::thread::sleep(Duration::from_micros(pause));
        // SAFETY: the process is the program, which never ends by itself.
        unsafe { libc::kill(pid as i32, libc::SIGKILL) };
        assert_eq!(run.wait().signal(), Some(libc::SIGKILL));

        let ([_, begun, finished], report) = (counts().unwrap(), case.report(TRACE));
        assert_warns(&report, "killed by SIGKILL");
        let count = |value: &serde_json::Value| value.as_u64().unwrap_or(0);
        let (totals, lost) = (&report["totals"], count(&report["lost_events"]));
        let mut recorded = vec![count(&totals["kernels"])];
        if backend != Backend::Gcc {
            recorded.extend(["to_device", "from_device"].map(|way| count(&totals[way]["count"])));
        }
        let missing: u64 = recorded.iter().map(|count| finished.saturating_sub(*count)).sum();
        let summary =
            format!("{recorded:?} and {lost} lost, of {finished} to {begun}: {}", report["warnings"]);
        assert!(recorded.iter().all(|count| *count <= begun), "{summary}");
        assert!(missing <= if backend.reports_late() { lost } else { 0 }, "{summary}");
        assert!(finished == 0 || !summary.contains("damaged"), "{summary}");
        late += u64::from(missing > 0);
        std::fs::remove_file(case.path("counts"))
            .and_then(|()| std::fs::remove_dir_all(case.path(TRACE)))
            .unwrap();
    }
    println!("{late} runs had finished work that counts as lost");
}
