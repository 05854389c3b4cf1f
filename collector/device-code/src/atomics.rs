//! Finds the atomics of each function, tells the runtime's from the user's, and sums them for each kernel.

use crate::steps::{Access, Callee, NONE, Step, What};
use crate::{Budget, Error, Kernel, flow};
use offscope_trace::compiled::{Atomic, Operation, Order, Scope, Space};
use std::collections::BTreeMap;

/// How far the runtime's locks and barriers have their pause from their atomic.
const PAUSE_DISTANCE: usize = 48;
/// How far a retry loop for shared memory begins from the question whether the address is there.
const PROBE_DISTANCE: usize = 16;

/// What a kernel needs to know of a function that it reaches.
#[derive(Default)]
pub struct Body {
    pub is_runtime: bool,
    /// The numbers of the functions that it calls or takes the address of.
    pub calls: Vec<usize>,
    pub found: Vec<Found>,
}

pub struct Found {
    pub atomic: Atomic,
    pub is_runtime: bool,
    /// In one of LLVM's OpenMP kernels, this is the device runtime's, inlined.
    is_like_runtime: bool,
    /// For NVIDIA, LLVM compiles a directive with an order to a relaxed atomic and a flush.
    is_flushed: bool,
    index: usize,
    access: Access,
}

/// `place` gives the source line of an address.
pub fn find<'a>(
    steps: &[Step],
    place: impl Fn(u64) -> Option<(&'a str, u32)>,
    budget: &mut Budget,
) -> Result<Vec<Found>, Error> {
    let (mut all, mut has_generic) = (Vec::new(), false);
    for (index, step) in steps.iter().enumerate() {
        let What::Atomic(access) = step.what else { continue };
        // NVIDIA follows an atomic on a generic address with loops for the case that it is shared.
        let mut before = steps[..index].iter().rev().take(PROBE_DISTANCE);
        if access.spins && has_generic && before.any(|step| step.what == What::Probe) {
            continue;
        }
        has_generic |= access.space == Space::Generic && !access.spins;
        let retries =
            (access.op == Operation::CompareAndSwap).then(|| flow::retry_loop(steps, index, &access));
        let (order, scope) = flow::ordering(steps, index, &access);
        let (file, line) = place(step.address).unzip();
        budget.spend(size_of::<Found>() + file.map_or(0, str::len))?;
        let atomic = Atomic {
            file: file.map(str::to_owned),
            line,
            space: access.space,
            op: access.op,
            bits: access.bits,
            floating: access.floating || retries == Some(Some(true)),
            order,
            scope,
            retry_loop: access.spins || retries.flatten().is_some(),
            result_used: access.result != NONE || access.spins,
            count: 1,
        };
        let is_flushed = flow::is_flushed(steps, index);
        all.push(Found { atomic, is_runtime: false, is_like_runtime: false, is_flushed, index, access });
    }
    mark_teams_reduction(&mut all);
    mark_waiting(&mut all, steps);
    mark_bookkeeping(&mut all, steps);
    mark_host_reduction(&mut all, steps);
    Ok(all)
}

/// The runtime counts teams with an `inc`, which no directive gives. The counter after that one is
/// raised by an `add`, and on NVIDIA read by an `or` of zero.
fn mark_teams_reduction(all: &mut [Found]) {
    /// Between the parts lie at most the atomics of the user's own reduction operators.
    const NEARBY: usize = 64;
    let is = |found: &Found, op| {
        let Access { bits, space, floating, .. } = found.access;
        found.access.op == op && bits == 32 && !floating && space != Space::Shared && !found.is_like_runtime
    };
    for at in 0..all.len() {
        if !is(&all[at], Operation::Increment) {
            continue;
        }
        let offset = all[at].access.offset.wrapping_add(4);
        let nearest = |wanted: &dyn Fn(&Found) -> bool| {
            let candidates =
                (at.saturating_sub(NEARBY)..all.len().min(at + NEARBY)).filter(|other| wanted(&all[*other]));
            candidates
                .min_by_key(|other| (all[*other].access.offset != offset, *other < at, other.abs_diff(at)))
        };
        let add = nearest(&|found| is(found, Operation::Add) && !found.atomic.result_used);
        let read = nearest(&|found| {
            is(found, Operation::Or) && found.access.operand == NONE && found.atomic.result_used
        });
        for part in [Some(at), add, read].into_iter().flatten() {
            all[part].is_like_runtime = true;
        }
    }
}

/// The runtime's locks, and its barrier on AMD, pause between attempts. A lock is opened by an exchange.
fn mark_waiting(all: &mut [Found], steps: &[Step]) {
    fn pauses<'a>(steps: impl Iterator<Item = &'a Step>) -> bool {
        let mut near = steps.take(PAUSE_DISTANCE).take_while(|step| !matches!(step.what, What::Atomic(_)));
        near.any(|step| step.what == What::Pause)
    }
    let mut has_lock = false;
    for found in all.iter_mut().filter(|found| found.access.bits == 32 && !found.atomic.retry_loop) {
        let (before, after) = (steps[..found.index].iter().rev(), steps[found.index + 1..].iter());
        let is_lock =
            found.access.op == Operation::CompareAndSwap && (pauses(before) || pauses(after.clone()));
        let is_barrier = (found.access.op, found.access.space) == (Operation::Add, Space::Shared)
            && found.atomic.result_used
            && pauses(after);
        found.is_like_runtime |= is_lock || is_barrier;
        has_lock |= is_lock;
    }
    for found in all.iter_mut().filter(|found| has_lock && found.access.op == Operation::Exchange) {
        found.is_like_runtime |= found.access.bits == 32 && !found.atomic.result_used;
    }
}

/// Nested parallelism and dynamic schedules allocate, and keep 64-bit integers in shared memory.
/// On AMD the allocator itself raises a pointer in global memory, with an acquire.
fn mark_bookkeeping(all: &mut [Found], steps: &[Step]) {
    let calls = |callee| !all.is_empty() && steps.iter().any(|step| step.what == What::Call(callee));
    let holds_allocator = calls(Callee::InlinedAllocator);
    if !holds_allocator && !calls(Callee::Allocator) {
        return;
    }
    for found in all.iter_mut().filter(|found| found.atomic.bits == 64 && !found.atomic.floating) {
        let Atomic { space, order, scope, .. } = found.atomic;
        // A directive's atomic has the system's scope.
        let allocates =
            space == Space::Global && order > Some(Order::Relaxed) && scope != Some(Scope::System);
        found.is_like_runtime |= space == Space::Shared || (holds_allocator && allocates);
    }
}

fn mark_host_reduction(all: &mut [Found], steps: &[Step]) {
    for (from, _) in steps.iter().enumerate().filter(|(_, step)| step.what == What::Call(Callee::Reduction)) {
        flow::walk(steps, from, (), |index, ()| {
            if let Ok(at) = all.binary_search_by_key(&index, |found| found.index) {
                all[at].is_runtime = true;
            }
            !matches!(steps[index].what, What::Call(_))
        });
    }
}

/// Calls `visit` with the number of each function that a kernel reaches, its own too.
pub fn reach(
    entry: usize,
    bodies: &[Body],
    budget: &mut Budget,
    mut visit: impl FnMut(usize, &mut Budget) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut seen, mut waiting) = (rustc_hash::FxHashSet::from_iter([entry]), vec![entry]);
    while let Some(function) = waiting.pop() {
        budget.spend(1 + bodies[function].calls.len())?;
        visit(function, budget)?;
        waiting.extend(bodies[function].calls.iter().filter(|callee| seen.insert(**callee)));
    }
    Ok(())
}

/// Gives a kernel the atomics of all the functions that it reaches.
pub fn gather(kernel: &mut Kernel, bodies: &[Body], budget: &mut Budget) -> Result<(), Error> {
    let mut counts = [BTreeMap::<(&Atomic, bool), u32>::new(), BTreeMap::new()];
    let has_runtime = kernel.facts.mode.is_some();
    reach(kernel.entry, bodies, budget, |function, budget| {
        let body = &bodies[function];
        for found in &body.found {
            let is_runtime = (body.is_runtime && function != kernel.entry)
                || found.is_runtime
                || (has_runtime && found.is_like_runtime);
            *counts[usize::from(is_runtime)].entry((&found.atomic, found.is_flushed)).or_default() += 1;
        }
        budget.spend(body.found.len())
    })?;
    let sizes = counts
        .iter()
        .flatten()
        .map(|((atomic, _), _)| size_of::<Atomic>() + atomic.file.as_ref().map_or(0, String::len));
    budget.spend(sizes.sum())?;
    let [own, of_runtime] = counts;
    kernel.facts.atomics = Some(sum(own.into_iter().map(|((atomic, is_flushed), count)| {
        let order = if has_runtime && is_flushed { Some(Order::Sequential) } else { atomic.order };
        (Atomic { order, ..atomic.clone() }, count)
    })));
    // Inlined code without lines of its own takes those around it, which would mislead.
    let placeless = |atomic: &Atomic| Atomic { file: None, line: None, ..atomic.clone() };
    kernel.facts.runtime_atomics =
        Some(sum(of_runtime.into_iter().map(|((atomic, _), count)| (placeless(atomic), count))));
    Ok(())
}

fn sum(counted: impl Iterator<Item = (Atomic, u32)>) -> Vec<Atomic> {
    let mut counts = BTreeMap::<Atomic, u32>::new();
    counted.for_each(|(atomic, count)| *counts.entry(atomic).or_default() += count);
    counts.into_iter().map(|(atomic, count)| Atomic { count, ..atomic }).collect()
}
