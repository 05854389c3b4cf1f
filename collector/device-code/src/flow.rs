//! What the code around an atomic says of it.

use crate::steps::{Access, NONE, Register, Step, What};
use offscope_trace::compiled::{Order, Scope};
use std::collections::VecDeque;

/// The compiler schedules other work between an atomic and its fences.
const FENCE_DISTANCE: usize = 48;
/// The most steps that are followed from one atomic.
const LONGEST_WALK: usize = 256;

/// Whether a step may stand between an atomic and its fences.
fn is_neutral(what: &What) -> bool {
    matches!(
        what,
        What::Compute { .. } | What::Other | What::Refer(_) | What::Probe | What::Jump { always: false, .. }
    )
}

/// Whether a sequential fence for the whole device comes straight after the atomic at `at`.
pub fn is_flushed(steps: &[Step], at: usize) -> bool {
    // ptxas may begin that fence with loads that go nowhere, and with a fence for the team.
    let is_prelude =
        |what: &What| matches!(what, What::Load { to: NONE, .. } | What::Fence { sequential: false, .. });
    let mut after = steps[at + 1..].iter().take(FENCE_DISTANCE).map(|step| step.what);
    let next = after.find(|what| !is_neutral(what) && !is_prelude(what));
    matches!(next, Some(What::Fence { sequential: true, scope: Some(Scope::Device | Scope::System) }))
}

/// The order and scope that the atomic at `at` has with its fences.
pub fn ordering(steps: &[Step], at: usize, access: &Access) -> (Option<Order>, Option<Scope>) {
    let mut before = steps[..at].iter().rev().take(FENCE_DISTANCE).map(|step| step.what);
    let mut after = steps[at + 1..].iter().take(FENCE_DISTANCE).map(|step| step.what);
    // NVIDIA's fence ends with an invalidation of its own.
    let fence = match before.find(|what| !is_neutral(what) && !matches!(what, What::Invalidate { .. })) {
        Some(What::Fence { sequential, scope }) => Some((sequential, scope)),
        _ => None,
    };
    let invalidation = match after.find(|what| !is_neutral(what)) {
        Some(What::Invalidate { scope }) => Some(scope),
        _ => None,
    };
    let acquires =
        invalidation.is_some() || matches!(access.order, Some(Order::Acquire | Order::AcquireRelease));
    let order = match (fence, acquires) {
        (Some((true, _)), true) => Some(Order::Sequential),
        (Some(_), true) => Some(Order::AcquireRelease),
        (Some(_), false) => Some(Order::Release),
        (None, true) => Some(Order::Acquire),
        (None, false) => None,
    };
    // A fence that only precedes an atomic may be there for another reason.
    let of_fences = invalidation.flatten().max(fence.filter(|_| acquires).and_then(|(_, scope)| scope));
    (order.max(access.order), access.scope.or(of_fences))
}

/// The registers that hold something made from the value in memory.
#[derive(Clone, Default)]
struct Path {
    holders: Vec<Register>,
    address_changed: bool,
    floating: bool,
}

impl Path {
    fn write(&mut self, register: Register, holds: bool, access: &Access) {
        self.holders.retain(|holder| *holder != register);
        self.holders.extend((holds && register != NONE).then_some(register));
        self.address_changed |= register == access.address;
    }
}

/// Whether the code comes back to a compare-and-swap expecting the value that it has just found in
/// memory, and if so whether it does floating-point arithmetic on the way. A lock expects a constant.
pub fn retry_loop(steps: &[Step], at: usize, access: &Access) -> Option<bool> {
    let mut start = Path::default();
    start.holders.extend((access.result != NONE && !access.spins).then_some(access.result));
    let mut found = None;
    walk(steps, at, start, |index, path| {
        match steps[index].what {
            _ if index == at => {
                found = (access.spins || path.holders.contains(&access.operand)).then_some(path.floating);
                return false;
            }
            What::Compute { to, from, floating } => {
                let holds = from.iter().any(|register| path.holders.contains(register));
                path.floating |= floating;
                path.write(to, holds, access);
            }
            What::Load { to, address } => {
                path.write(to, address == access.address && !path.address_changed, access)
            }
            What::Atomic(other) => path.write(other.result, false, access),
            _ => {}
        }
        true
    });
    found
}

/// Visits the steps that can follow `from`, nearest first and each once, with the state of the
/// path that led there. `visit` says whether that path goes on.
pub fn walk<S: Clone>(steps: &[Step], from: usize, state: S, mut visit: impl FnMut(usize, &mut S) -> bool) {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut queue = VecDeque::from([(from + 1, state)]);
    while let Some((index, mut state)) = queue.pop_front()
        && seen.len() < LONGEST_WALK
    {
        if index >= steps.len() || !seen.insert(index) || !visit(index, &mut state) {
            continue;
        }
        match steps[index].what {
            What::End => {}
            What::Jump { target, always } => {
                let next = steps.partition_point(|step| step.address < target);
                if target >= steps[0].address {
                    queue.push_back((next, state.clone()));
                }
                if !always {
                    queue.push_back((index + 1, state));
                }
            }
            _ => queue.push_back((index + 1, state)),
        }
    }
}
