//! The report's tables as CSV. A column is a field of the JSON report, with dots between nested names.

use crate::report::Report;
use offscope_trace::text::printable;
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::{Result, Write};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Table {
    Kernels,
    Variables,
    Transfers,
    Memory,
    Findings,
    Devices,
    Processes,
}

/// Fields are named here, and not taken from the rows, so that an empty table has its heading too.
impl Table {
    fn of(self, report: &Report) -> (serde_json::Result<Value>, &'static str) {
        use serde_json::to_value;
        match self {
            Self::Kernels => (
                to_value(&report.kernels),
                "name full_name file line function address count host_fallbacks untimed total_ns median_ns p25_ns p75_ns \
                 p99_ns deviation_ns teams.0 teams.1 teams.2 threads.0 threads.1 threads.2 trip_count registers \
                 shared_bytes theoretical_occupancy over_ranks.least_ns over_ranks.least_rank over_ranks.median_ns \
                 over_ranks.most_ns over_ranks.most_rank verdict.bound_by counted_launches",
            ),
            Self::Variables => (
                to_value(&report.variables),
                "name to_device.count to_device.bytes to_device.total_ns from_device.count from_device.bytes \
                 from_device.total_ns device_to_device.count device_to_device.bytes device_to_device.total_ns",
            ),
            Self::Transfers => (
                to_value(&report.transfers),
                "variable file line function address api direction map_type device count bytes total_ns bytes_per_second",
            ),
            Self::Memory => (
                to_value(&report.memory),
                "variable file line function address device allocations peak_bytes present_ns most_references \
                 left_allocated references_left",
            ),
            Self::Findings => (
                to_value(&report.findings),
                "kind variable file line function address count bytes cost_ns summary advice source_line",
            ),
            Self::Devices => (
                to_value(&report.devices),
                "rank host pid number name identity kernels transfers busy_ns idle_ns peak_bytes",
            ),
            Self::Processes => (
                to_value(&report.processes),
                "rank host pid program ending died kernels wall_ns time.kernels_ns time.transfers_ns time.startup_ns \
                 time.allocation_ns time.waiting_ns time.runtime_ns time.mpi_ns time.unfinished_ns time.hashing_ns \
                 time.host_ns",
            ),
        }
    }
}

pub fn write(report: &Report, table: Table, out: impl Write) -> Result<()> {
    let (rows, columns) = table.of(report);
    let rows: Vec<Value> = serde_json::from_value(rows?)?;
    let metrics: BTreeSet<_> =
        rows.iter().filter_map(|row| row["counters"].as_object()).flat_map(|all| all.keys()).collect();
    let pointers: Vec<_> =
        columns.split(' ').map(|column| format!("/{}", column.replace('.', "/"))).collect();
    let mut out = csv::Writer::from_writer(out);
    let counters = metrics.iter().map(|metric| printable(&format!("counters.{metric}")));
    out.write_record(columns.split(' ').map(str::to_owned).chain(counters))?;
    for row in &rows {
        let fields = pointers.iter().map(|pointer| row.pointer(pointer));
        out.write_record(fields.chain(metrics.iter().map(|metric| row["counters"].get(metric))).map(cell))?;
    }
    out.flush()
}

/// A spreadsheet would run text that begins like a formula, unless an apostrophe stands before it.
fn cell(field: Option<&Value>) -> String {
    match field {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text))
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) =>
        {
            format!("'{}", printable(text))
        }
        Some(Value::String(text)) => printable(text),
        Some(other) => other.to_string(),
    }
}
