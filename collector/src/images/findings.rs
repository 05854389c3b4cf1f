//! What to change in a kernel, from its image alone.

use crate::report::compiled::{InspectedKernel, describe_atomic, describe_spills};
use crate::report::units::{counted, duration};
use crate::report::{Finding, Kernel};
use crate::symbols::{Place, base_name};
use offscope_trace::compiled::{Atomic, Facts, Mode, Order, Scope, Space};
use offscope_trace::units::{Bytes, Nanos};
use rustc_hash::FxHashMap;

/// A kernel with less of the run's kernel time is not worth a change.
const LEAST_SHARE: u64 = 100;

/// The count of a finding is that of the kernels that have it.
pub fn of_inspected(kernels: &[InspectedKernel]) -> Vec<Finding> {
    let mut all = Findings::default();
    for kernel in kernels {
        let facts = &kernel.compiled.facts;
        // Without a line, the name stands as the place.
        let subject = match facts.line {
            Some(_) => format!("{} ({})", kernel.name, facts.arch),
            None => format!("on {} it", facts.arch),
        };
        all.add(facts, &kernel.place(), &subject, 1, true);
    }
    all.finish()
}

/// The count of a finding is that of the launches. The kernels come longest first.
pub fn of_traced(kernels: &[Kernel]) -> Vec<Finding> {
    let total: Nanos = kernels.iter().filter_map(|kernel| kernel.total_ns).sum();
    let mut all = Findings::default();
    for kernel in kernels {
        let Some(facts) = kernel.compiled.as_ref().map(|compiled| &compiled.facts) else { continue };
        let launches = kernel.count - kernel.host_fallbacks;
        let time = kernel.total_ns.map_or(String::new(), |time| format!(", {}", duration(time)));
        let subject = format!("{} ({}{time})", kernel.name, counted(launches, "run"));
        let matters = kernel.total_ns.is_none_or(|time| time.0 >= total.0 / LEAST_SHARE);
        all.add(facts, &kernel.place, &subject, launches, matters);
    }
    all.finish()
}

#[derive(Default)]
struct Findings {
    list: Vec<Finding>,
    /// For each kind and site, its number in the list and the number of kernels that have it.
    sites: FxHashMap<(&'static str, Place), (usize, u64)>,
}

impl Findings {
    /// `known` stands in where the image has no line.
    fn add(&mut self, facts: &Facts, known: &Place, subject: &str, count: u64, matters: bool) {
        let place = |file: &Option<String>, line: Option<u32>| match (file, line) {
            // The trace's name for a file is the one that leads to its text.
            (Some(file), Some(_)) if known.file.as_deref().map(base_name) == Some(base_name(file)) => Place {
                line,
                function: known.function.clone().filter(|_| line == known.line),
                ..known.clone()
            },
            (Some(_), Some(_)) => Place { file: file.clone(), line, ..Place::default() },
            _ => known.clone(),
        };
        let mut own = Vec::new();
        if facts.mode == Some(Mode::Generic) {
            own.push((
                "generic_mode",
                place(&facts.file, facts.line),
                "runs in generic mode".to_owned(),
                GENERIC_MODE.to_owned(),
            ));
        }
        if let Some(spills) = facts
            .spills
            .filter(|spills| spills.stored_bytes > Some(Bytes(0)) || spills.vector_registers > Some(0))
            && matters
        {
            let summary = format!("spills registers to memory: {}", describe_spills(&spills));
            own.push(("register_spills", place(&facts.file, facts.line), summary, spills_advice(facts)));
        }
        for atomic in facts.atomics.iter().flatten().filter(|_| matters) {
            for (kind, what, advice) in faults(atomic, facts) {
                let summary = format!("{what}: {}", describe_atomic(atomic));
                own.push((kind, place(&atomic.file, atomic.line), summary, advice));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        for (kind, place, summary, advice) in own {
            // A line of a template or of a called function is one site, however many kernels have it.
            let site =
                if place.file.is_some() { Place { function: None, ..place.clone() } } else { place.clone() };
            let (number, kernels) = self.sites.entry((kind, site)).or_insert_with(|| {
                self.list.push(Finding {
                    kind,
                    place,
                    summary: format!("{subject} {summary}"),
                    advice,
                    ..Finding::default()
                });
                (self.list.len() - 1, 0)
            });
            if seen.insert(*number) {
                self.list[*number].count += count;
                *kernels += 1;
            }
        }
    }

    fn finish(mut self) -> Vec<Finding> {
        for (number, kernels) in self.sites.into_values().filter(|(_, kernels)| *kernels > 1) {
            self.list[number].summary += &format!("; {} like it", counted(kernels - 1, "other kernel"));
        }
        self.list
    }
}

const GENERIC_MODE: &str = "One thread of each team runs the region while the others wait in a state machine, which \
    hands them each parallel region through shared memory. Combine the constructs into `target teams distribute \
    parallel for` (`do` in Fortran), with `collapse` for nested loops, and move what stands between them into the loop. \
    -Rpass-analysis=openmp-opt names what keeps the compiler from doing so. A region that is meant to be serial can stay.";

fn spills_advice(facts: &Facts) -> String {
    let bound = match (facts.mode, facts.arch.starts_with("gfx")) {
        (Some(_), _) => "a smaller `thread_limit`",
        (None, true) => {
            "a smaller bound on the work-group's size (`__launch_bounds__` or `reqd_work_group_size`)"
        }
        (None, false) => "a looser `__launch_bounds__` or -maxrregcount",
    };
    format!(
        "Keep fewer values alive at once: split the kernel, unroll less, or shrink its private arrays. Or give each thread \
         more registers with {bound}, at the price of occupancy."
    )
}

/// Each with its kind, what is wrong, and the advice.
fn faults(atomic: &Atomic, facts: &Facts) -> Vec<(&'static str, &'static str, String)> {
    let mut faults = Vec::new();
    if atomic.retry_loop {
        let hint = match (facts.arch.starts_with("gfx"), facts.arch.starts_with("sm_"), atomic.space) {
            (true, _, Space::Global | Space::Generic) if atomic.floating => {
                " For a floating-point sum in memory that is not fine-grained, -munsafe-fp-atomics gives the hardware's instruction."
            }
            (_, true, Space::Shared) => {
                " In shared memory, NVIDIA's GPUs do arithmetic atomically only on 32-bit integers."
            }
            _ => "",
        };
        let advice = format!(
            "A thread repeats the update whenever another has come between, which under contention is nearly always. Combine the \
             values first, with a `reduction` clause or in a private variable, and update once for each team.{hint}"
        );
        faults.push(("atomic_retry_loop", "has an atomic that is a retry loop", advice));
    }
    let acquires = matches!(atomic.order, Some(Order::Acquire | Order::AcquireRelease));
    if atomic.order == Some(Order::Sequential) || (acquires && !atomic.result_used) {
        let advice = "Its fences stall the thread and empty its cache. If it only counts or sums, make it relaxed: \
            `memory_order_relaxed`, or `omp atomic` without an order. If it hands other data to another thread, check \
            whether a release there and an acquire in the reader are enough.";
        faults.push(("atomic_order", "has an atomic with a strong order", advice.to_owned()));
    }
    // OpenMP before 6.0 has no way to choose a scope.
    let can_choose = facts.mode.is_none();
    if can_choose && atomic.space == Space::Shared && atomic.scope > Some(Scope::Cluster) {
        let advice = "Only its own team can see shared memory. Use `memory_scope_work_group` or `cuda::thread_scope_block`, \
            unless the atomic also hands data in global memory to other teams.";
        faults.push((
            "atomic_scope",
            "has an atomic whose scope is wider than its memory",
            advice.to_owned(),
        ));
    } else if can_choose && atomic.scope == Some(Scope::System) {
        let advice = "Unless the host or another device uses this address while the kernel runs, use `memory_scope_device` \
            or `cuda::thread_scope_device`.";
        faults.push(("atomic_scope", "has an atomic for the whole system", advice.to_owned()));
    }
    faults
}
