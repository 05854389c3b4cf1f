//! The arguments that a kernel's slice gets from its device image.

use super::slices::Value;
use crate::report::compiled::{Compiled, tally};
use offscope_trace::compiled::Atomic;

/// Registers and shared memory are among them only where the launch's own are not known.
pub fn arguments(
    Compiled { facts, occupancy }: &Compiled,
    is_measured: bool,
) -> Vec<Option<(&'static str, Value)>> {
    let text = |name, text: Option<&str>| text.map(|text| (name, Value::Text(text.to_owned())));
    let whole = |name, number: Option<u64>| number.map(|number| (name, Value::Whole(number)));
    let atomics = |name, atomics: &Option<Vec<Atomic>>| {
        text(name, atomics.as_deref().filter(|atomics| !atomics.is_empty()).map(tally).as_deref())
    };
    // Each argument costs Perfetto time on every slice, and the host's code has nothing to tell.
    if facts.registers.is_none() {
        return Vec::new();
    }
    let spills = facts.spills.unwrap_or_default();
    vec![
        text("arch", Some(&facts.arch)),
        text("mode", facts.mode.map(|mode| mode.name())),
        whole("max_teams", facts.max_teams.map(Into::into)),
        whole("max_threads", facts.max_threads.map(Into::into)),
        whole("registers", facts.registers.filter(|_| !is_measured).map(Into::into)),
        whole("shared_bytes", facts.shared_bytes.filter(|_| !is_measured).map(|size| size.0)),
        whole("spilled_bytes", spills.stored_bytes.map(|size| size.0).filter(|size| *size > 0)),
        whole("spilled_registers", spills.vector_registers.filter(|count| *count > 0).map(Into::into)),
        text("occupancy_limit", occupancy.and_then(|occupancy| occupancy.limited_by)),
        whole("reduction_data_bytes", facts.reduction.map(|reduction| reduction.data_bytes.0)),
        whole("reduction_buffer_bytes", facts.reduction.map(|reduction| reduction.buffer_bytes.0)),
        atomics("atomics", &facts.atomics),
        atomics("runtime_atomics", &facts.runtime_atomics),
    ]
}
