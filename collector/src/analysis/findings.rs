//! What the user should change.

use super::rows::{Rows, TransferName, TransferRow};
use super::sweep::DeviceTime;
use super::tally::Sum;
use crate::api::Api;
use crate::report::units::{bytes, count, counted, duration};
use crate::report::{Finding, Time};
use crate::symbols::Symbols;
use offscope_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Less than this is not worth a change to the program.
pub const LEAST_COST: Nanos = Nanos(1_000_000);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Runtime {
    OpenMp,
    OpenCl,
    Other,
}

pub fn all(rows: &Rows) -> Vec<Finding> {
    let mut findings = fallbacks(rows);
    findings.extend(of_transfers(rows, ("pageable_transfer", "goes through pageable memory"), |row| row.large_pageable, |runtime| {
        if runtime == Runtime::OpenMp {
            "The driver stages pageable memory through a buffer of its own. Pin the host array: allocate it with \
             omp_alloc and llvm_omp_target_host_mem_alloc, or with llvm_omp_target_alloc_host. With GCC, \
             register it with cuMemHostRegister."
        } else if runtime == Runtime::OpenCl {
            "The driver stages pageable memory through a buffer of its own. If the host array is reused, pin it: \
             map a buffer made with CL_MEM_ALLOC_HOST_PTR, and use the pointer that you get."
        } else {
            "The driver stages pageable memory through a buffer of its own. If the host buffer is reused, pin it: \
             cudaMallocHost or cudaHostRegister, hipHostMalloc in HIP, or pin_memory() in PyTorch."
        }
    }));
    findings.extend(of_transfers(rows, ("no_overlap", "is copied while no kernel runs"), |row| row.unoverlapped, |runtime| {
        if runtime == Runtime::OpenMp {
            "No kernel ran during these copies. Where the data allows, split it into pieces, and move one piece \
             with `nowait` and `depend` while a kernel works on another."
        } else if runtime == Runtime::OpenCl {
            "No kernel ran during these copies. Where the data allows, split it into pieces, and move one piece \
             without blocking, on a second command queue, while a kernel works on another."
        } else {
            "No kernel ran during these copies. Where the data allows, split it into pieces, and copy one piece \
             asynchronously from pinned memory, on a stream of its own, while a kernel works on another."
        }
    }));
    findings
}

/// Ranks the findings of every kind, and quotes their lines.
pub fn finish(findings: &mut [Finding], symbols: &mut Symbols) {
    // These matter most, even where their cost is not measured.
    findings.sort_by_key(|finding| {
        Reverse((matches!(finding.kind, "host_fallback" | "shared_device"), finding.cost_ns, finding.bytes))
    });
    for finding in findings {
        finding.source_line = symbols.quote(&finding.place);
    }
}

/// Such as "24 times (403 MB, 48.0 ms)".
pub fn figures(sum: Sum) -> String {
    with_amounts(times(sum.count), sum)
}

/// Where the words around it are true of only `most` of the operations.
pub fn figures_with_others(most: u64, sum: Sum) -> String {
    with_amounts(format!("{}, with {} more of this kind", times(most), count(sum.count - most)), sum)
}

fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { counted(count, "time") }
}

fn with_amounts(times: String, sum: Sum) -> String {
    let known: Vec<_> = [(sum.bytes.0 > 0).then(|| bytes(sum.bytes)), sum.total_time().map(duration)]
        .into_iter()
        .flatten()
        .collect();
    if known.is_empty() { times } else { format!("{times} ({})", known.join(", ")) }
}

/// Whether the copies take a real share of the device's time, and there are kernels to hide them behind.
pub fn is_worth_overlapping(copies: Sum, device: &DeviceTime) -> bool {
    copies.time.0 >= device.busy.0 / 20 && device.in_kernels.0 >= copies.time.0 / 10
}

fn fallbacks(rows: &Rows) -> Vec<Finding> {
    let fell_back =
        rows.kernels.values().map(|row| (row, row.launches.on_host)).filter(|(_, sum)| sum.count > 0);
    fell_back.map(|(row, sum)| Finding {
        kind: "host_fallback",
        place: row.place.clone(),
        count: sum.count,
        cost_ns: sum.total_time(),
        summary: format!("the region fell back to the host {}", figures(sum)),
        advice: "Unless its `device` or `if` clause asks for that, the runtime found no device, or no code for it. Check that \
                 --offload-arch (clang) or -foffload (GCC) matches the GPU; LLVM tells why under OMP_TARGET_OFFLOAD=mandatory, \
                 and GCC under GOMP_DEBUG=1.".into(),
        ..Finding::default()
    }).collect()
}

/// Places that wait often, and mostly for the way to the device and back. A construct has no choice but to wait.
pub fn idle_waiting(rows: &Rows, time: &Time) -> Vec<Finding> {
    const OFTEN: u64 = 100;
    let least_cost =
        Nanos((time.wall_ns - time.startup_ns - time.hashing_ns).0 / 10).max(Nanos(10 * LEAST_COST.0));
    let costly = rows.round_trips.iter().filter(|((_, api), sum)| {
        // One `taskwait` may cover many hand-overs. Elsewhere, the gaps within a wait are those between tiny kernels.
        let trips = if Api::of(api) == Api::TaskWait { sum.gaps } else { sum.waits };
        trips >= OFTEN && sum.time >= least_cost && !Api::of(api).is_openmp()
    });
    costly.map(|((place, api), sum)| Finding {
        kind: "idle_waiting",
        place: place.clone(),
        count: sum.waits,
        cost_ns: Some(sum.time),
        summary: format!("the host waits in `{api}` {}, for {} in which no device works", times(sum.waits), duration(sum.time)),
        advice: if Api::of(api) == Api::TaskWait {
            "Each `nowait` construct is handed to a helper thread, and these are too short to pay for that. Remove `nowait` \
             where the host has nothing to do meanwhile, or wait less often. LIBOMP_USE_HIDDEN_HELPER_TASK=0 tells what the \
             helpers cost."
        } else {
            "Each wait pays for waking the device, and then the host. Put more work between waits: the commands of one \
             in-order queue or stream need none between them, so wait only where the host reads a result or reuses a buffer."
        }.into(),
        ..Finding::default()
    }).collect()
}

/// One finding for each variable and site. `advice` is told whose call made the copies.
fn of_transfers(
    rows: &Rows,
    (kind, what): (&'static str, &str),
    affected: impl Fn(&TransferRow) -> Sum,
    advice: impl Fn(Runtime) -> &'static str,
) -> Vec<Finding> {
    let mut sums = BTreeMap::<_, Sum>::new();
    for (TransferName { variable, place, api, .. }, row) in &rows.transfers {
        let runtime = match Api::of(api.as_deref().unwrap_or_default()) {
            api if api.is_openmp() => Runtime::OpenMp,
            Api::OpenCl => Runtime::OpenCl,
            _ => Runtime::Other,
        };
        *sums.entry((variable, place, runtime)).or_default() += affected(row);
    }
    let costly = sums.into_iter().filter(|(_, sum)| sum.time >= LEAST_COST);
    costly
        .map(|((variable, place, runtime), sum)| Finding {
            kind,
            variable: variable.clone(),
            place: place.clone(),
            count: sum.count,
            bytes: Some(sum.bytes),
            cost_ns: Some(sum.time),
            summary: format!("{} {what} {}", variable.as_deref().unwrap_or("data"), figures(sum)),
            advice: advice(runtime).into(),
            source_line: None,
        })
        .collect()
}
