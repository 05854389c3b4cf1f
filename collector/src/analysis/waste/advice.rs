//! Says what to change, in the terms of the user's language and API, and what to check first.

use super::case::{Case, Means};
use super::ledger::Verdict;
use crate::report::units::count;
use offscope_trace::event::MapType;

const RESET: &str = "that no kernel writes it and relies on this copy to reset it";
const REFILLED: &str = "that no kernel, fill or other copy writes it and relies on this one to reset it";
const WRITTEN: &str = "that no other input makes a kernel write it";
const RESTORED: &str = "that the host does not rely on the copy to undo its own changes";
const NEEDED: &str = "that no kernel uses it with other input, or another number of ranks";
const KEPT: &str = "that no later kernel reaches it through a pointer that an earlier one stored";
const SHARED: &str = "that no other process or network library reads the device's memory";

impl Case {
    /// `executions` is the number of such operations of its clause or call, needless or not, where that is known.
    pub fn advice(&self, executions: Option<u64>) -> String {
        let (verdict, means) = (self.verdict(), self.means);
        let needless = self.verdicts.get(&verdict).copied().unwrap_or(0);
        let always_or = |fix: String| match executions {
            Some(all) if needless >= all => fix,
            _ => self.skip_some(needless, executions),
        };
        let is_own_kernel = matches!(means, Means::Map(_)) && self.kernel.is_some();
        let (fix, checks) = match verdict {
            Verdict::Remapped | Verdict::Resent if means.has(MapType::PRIVATE) => {
                (self.map_in_place_of_private(), vec![])
            }
            Verdict::Reallocated if self.could_be_hoisted() => (self.allocate_once(), vec![]),
            Verdict::Remapped | Verdict::Resent | Verdict::SentBack => (
                self.send_less(),
                vec![(self.is_in_doubt, if means == Means::Call { REFILLED } else { RESET })],
            ),
            Verdict::Returned | Verdict::Refetched => {
                let fix = match self.one_way() {
                    Some(fix) => always_or(fix),
                    None => "The host already has this: fetch it only after a kernel has written it.".into(),
                };
                (fix, vec![(self.is_in_doubt, WRITTEN), (!is_own_kernel, RESTORED)])
            }
            Verdict::Overwritten | Verdict::Unread | Verdict::Echoed | Verdict::Unused => {
                let checks =
                    vec![(!is_own_kernel, NEEDED), (self.is_in_doubt, KEPT), (means == Means::Call, SHARED)];
                (always_or(self.remove()), checks)
            }
            _ => (self.other_fix(), vec![]),
        };
        match &checks.into_iter().filter_map(|(applies, check)| applies.then_some(check)).collect::<Vec<_>>()
            [..]
        {
            [] => fix,
            checks => format!("{fix} Check first {}.", checks.join(", and ")),
        }
    }

    fn skip_some(&self, needless: u64, executions: Option<u64>) -> String {
        let share = match executions {
            Some(all) => {
                format!("That is {} of {} here, and the others are needed", count(needless), count(all))
            }
            None => "Others here may be needed".into(),
        };
        let when = match self.verdict() {
            Verdict::Returned | Verdict::Refetched => "fetch it only when a kernel has written it",
            Verdict::Unused => "allocate it only when a kernel is going to use it",
            _ => "send it only when a kernel is about to use it",
        };
        format!("{share}: {when}.")
    }

    fn send_less(&self) -> String {
        match self.means {
            Means::Update => {
                "The device already holds this: update it only after the host has changed it.".into()
            }
            Means::Map(_) => format!(
                "The device already holds this: take `always` off the map, and put {} after the host changes it.",
                self.directive("target update", &format!("to({})", self.name()))
            ),
            Means::Buffer => "The buffer already holds this: write it once, keep it, and write again only after the host has changed the data.".into(),
            Means::Call => {
                "Copy it once, keep it on the device, and copy again only after the host has changed it."
                    .into()
            }
        }
    }

    /// The clause that would not copy it back.
    fn one_way(&self) -> Option<String> {
        let (name, Means::Map(map)) = (self.name(), self.means) else { return None };
        Some(match self.verdict() {
            _ if map.has(MapType::ALWAYS) => return None,
            Verdict::Returned if map.has(MapType::IMPLICIT) => {
                format!("The default map copies it both ways: add `map(to: {name})`.")
            }
            Verdict::Returned if map.has(MapType::TO) => {
                format!("The host already has this: map it one way, with `map(to: {name})`.")
            }
            _ => format!(
                "The host already has this: do not copy it back. On `exit data`, use `map(release: {name})`."
            ),
        })
    }

    fn remove(&self) -> String {
        let name = self.name();
        match (self.verdict(), self.means) {
            (Verdict::Echoed, _) => {
                "No kernel uses it: remove this copy, together with the one that brings it back.".into()
            }
            (Verdict::Unused, Means::Buffer) => "No command uses it: remove the buffer.".into(),
            (Verdict::Unused, Means::Call) => "No kernel uses it: remove the allocation.".into(),
            (Verdict::Overwritten, Means::Map(_)) => {
                format!(
                    "A later copy replaces this one: use `map(alloc: {name})` here, or `from` in place of `tofrom`."
                )
            }
            (_, Means::Map(_)) => {
                format!("No kernel uses it while it is mapped: take {name} out of the map clause.")
            }
            (Verdict::Overwritten, _) => "A later copy replaces this one: remove it.".into(),
            _ => "No kernel uses it afterwards: remove this copy.".into(),
        }
    }

    fn other_fix(&self) -> String {
        match (self.verdict(), self.means) {
            (Verdict::Evicted, _) => "Keep it on the device between the kernels, and fetch it only where the host reads it.".into(),
            (Verdict::Reallocated, Means::Buffer) => "Create the buffer once, before the loop, and reuse it.".into(),
            (Verdict::Piecemeal, Means::Buffer) => "Each command has a fixed cost: gather the pieces and move them at once, or use \
                 clEnqueueWriteBufferRect or clEnqueueReadBufferRect if they are evenly spaced.".into(),
            (Verdict::Tiny, Means::Buffer) => "Fuse them into one kernel where no step needs all of the one before, or give each launch a larger range.".into(),
            (Verdict::Reallocated, _) => "Allocate it once, before the loop, and reuse it.".into(),
            (Verdict::Unreleased, Means::Call) => "Free it with omp_target_free when it is no longer needed.".into(),
            (Verdict::Unreleased, _) => format!(
                "Match each `enter data` with {}. While it is mapped, other maps of these addresses copy nothing: \
                 check that none relies on that.",
                self.directive("target exit data", &format!("map(release: {})", self.name()))
            ),
            (Verdict::Piecemeal, means) => format!(
                "Each {} has a fixed cost: gather the pieces in one contiguous array, and move that once. To move \
                 the whole array instead, check that what lies between the pieces is the same on both sides.",
                if means == Means::Call { "call" } else { "copy" }
            ),
            (_, Means::Call) => "Fuse them into one kernel where no step needs all of the one before, or launch them as a graph.".into(),
            _ => "Make them one kernel: move the loop into the target region, or fuse neighbouring regions. Check that \
                  no step needs the host, or results of other teams from the step before."
                .into(),
        }
    }
}
