//! The report, field for field as `--json` prints it. What was not measured is `None`.

pub mod compiled;
pub mod host_maps;
pub mod inside;
pub mod phases;
pub mod ranks;
pub(crate) mod table;
pub mod text;
pub mod units;

pub use units::percent;

use crate::run::Run;
use crate::symbols::Place;
use offscope_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Changes when a field goes or changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Default, Serialize)]
pub struct Report {
    pub schema: u32,
    pub run: String,
    pub earlier_runs: usize,
    /// Only a part of the run was asked for.
    pub filtered: bool,
    /// Nothing is known to be missing.
    pub complete: bool,
    pub events: u64,
    pub lost_events: u64,
    pub estimated_recording_ns: Nanos,
    pub warnings: Vec<String>,
    /// An estimate: the sum of what the findings about waste would save.
    pub avoidable_ns: Option<Nanos>,
    /// Transfers with the host whose contents were not read.
    pub uncompared_transfers: u64,
    pub processes: Vec<Process>,
    pub ranks: Option<ranks::Ranks>,
    pub time: Time,
    /// Where the program paused recording.
    pub paused_ns: Option<Nanos>,
    pub ranges: Vec<phases::NamedRange>,
    pub call_paths: Vec<phases::CallPath>,
    pub totals: Totals,
    pub devices: Vec<Device>,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub transfers: Vec<Transfer>,
    pub host_maps: Vec<host_maps::HostMap>,
    pub memory: Vec<Memory>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn new(run: &Run) -> Self {
        Self {
            schema: SCHEMA,
            run: run.path.to_string_lossy().into_owned(),
            earlier_runs: run.earlier_runs,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: String,
    pub program: String,
    pub kernels: Option<u64>,
    pub wall_ns: Nanos,
    pub ending: String,
    /// Its exit status, where it has one that is known.
    pub status: Option<i32>,
    pub clean_exit: bool,
    /// It was killed, or is still running.
    pub died: bool,
    pub time: Time,
}

/// Each moment of each process, given to one activity.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Time {
    pub wall_ns: Nanos,
    pub kernels_ns: Option<Nanos>,
    pub transfers_ns: Option<Nanos>,
    pub startup_ns: Nanos,
    pub allocation_ns: Option<Nanos>,
    pub waiting_ns: Nanos,
    pub runtime_ns: Nanos,
    pub mpi_ns: Nanos,
    pub unfinished_ns: Nanos,
    pub hashing_ns: Nanos,
    pub host_ns: Nanos,
}

impl Time {
    pub(crate) fn zero() -> Self {
        let zero = Some(Nanos(0));
        Self { kernels_ns: zero, transfers_ns: zero, allocation_ns: zero, ..Self::default() }
    }
}

impl std::ops::AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        let both = |own: Option<Nanos>, other: Option<Nanos>| Some(own? + other?);
        *self = Self {
            wall_ns: self.wall_ns + other.wall_ns,
            kernels_ns: both(self.kernels_ns, other.kernels_ns),
            transfers_ns: both(self.transfers_ns, other.transfers_ns),
            startup_ns: self.startup_ns + other.startup_ns,
            allocation_ns: both(self.allocation_ns, other.allocation_ns),
            waiting_ns: self.waiting_ns + other.waiting_ns,
            runtime_ns: self.runtime_ns + other.runtime_ns,
            mpi_ns: self.mpi_ns + other.mpi_ns,
            unfinished_ns: self.unfinished_ns + other.unfinished_ns,
            hashing_ns: self.hashing_ns + other.hashing_ns,
            host_ns: self.host_ns + other.host_ns,
        };
    }
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub kernels: Option<u64>,
    pub host_fallbacks: u64,
    #[serde(flatten)]
    pub traffic: Traffic,
    pub fills: Amount,
    pub allocations: Amount,
    pub waits: u64,
    pub waited_ns: Nanos,
}

#[derive(Default, Serialize)]
pub struct Traffic {
    pub to_device: Amount,
    pub from_device: Amount,
    pub device_to_device: Amount,
}

#[derive(Default, Serialize)]
pub struct Amount {
    pub count: Option<u64>,
    pub bytes: Option<Bytes>,
    pub total_ns: Option<Nanos>,
}

impl Amount {
    pub(crate) fn new(is_known: bool, count: u64, bytes: Bytes, total_ns: Option<Nanos>) -> Self {
        if is_known { Self { count: Some(count), bytes: Some(bytes), total_ns } } else { Self::default() }
    }
}

/// A device as one process used it.
#[derive(Serialize, Deserialize)]
pub struct Device {
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: String,
    pub number: u16,
    pub name: String,
    /// Its PCI address.
    pub identity: Option<String>,
    pub kernels: u64,
    pub transfers: u64,
    pub busy_ns: Option<Nanos>,
    pub idle_ns: Option<Nanos>,
    pub without_kernel: Option<Idleness>,
    pub longest_idle: Option<Gap>,
    pub peak_bytes: Option<Bytes>,
}

/// The time in which a device ran no kernel, by what its process was doing.
#[derive(Serialize, Deserialize)]
pub struct Idleness {
    pub transfers_ns: Nanos,
    pub other_devices_ns: Nanos,
    pub allocation_ns: Nanos,
    pub waiting_ns: Nanos,
    pub runtime_ns: Nanos,
    pub mpi_ns: Nanos,
    pub startup_ns: Nanos,
    pub hashing_ns: Nanos,
    pub host_ns: Nanos,
}

/// A variable's share of a device's memory. Data without a name has a row for each place that allocates it.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub variable: Option<String>,
    /// Of its first allocation.
    #[serde(flatten)]
    pub place: Place,
    pub device: u16,
    pub allocations: u64,
    /// In any one process.
    pub peak_bytes: Bytes,
    /// Summed over its allocations.
    pub present_ns: Nanos,
    pub most_references: Option<u32>,
    /// When the trace ends.
    pub left_allocated: u64,
    pub references_left: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Gap {
    /// From the start of the process.
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    pub before: Place,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub full_name: String,
    #[serde(flatten)]
    pub place: Place,
    pub count: u64,
    pub host_fallbacks: u64,
    pub total_ns: Option<Nanos>,
    pub median_ns: Option<Nanos>,
    /// The executions that have no duration.
    pub untimed: u64,
    pub p25_ns: Option<Nanos>,
    pub p75_ns: Option<Nanos>,
    pub p99_ns: Option<Nanos>,
    pub deviation_ns: Option<Nanos>,
    /// This and the next five are those of the longest launch.
    pub teams: Option<[u32; 3]>,
    pub threads: Option<[u32; 3]>,
    pub trip_count: Option<u64>,
    pub registers: Option<u16>,
    pub shared_bytes: Option<u32>,
    pub theoretical_occupancy: Option<f64>,
    pub counted_launches: u64,
    pub counters: BTreeMap<String, f64>,
    pub verdict: Option<Verdict>,
    pub over_ranks: Option<ranks::Spread>,
    /// From the device image that was loaded.
    pub compiled: Option<compiled::Compiled>,
    #[serde(flatten)]
    pub inside: inside::Inside,
}

#[derive(Serialize)]
pub struct Verdict {
    pub bound_by: &'static str,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Variable {
    pub name: Option<String>,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Serialize)]
pub struct Transfer {
    pub variable: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    pub api: Option<String>,
    pub direction: &'static str,
    pub map_type: Option<String>,
    pub device: u16,
    pub count: u64,
    pub bytes: Bytes,
    pub total_ns: Option<Nanos>,
    pub bytes_per_second: Option<f64>,
}

impl Transfer {
    pub fn subject(&self) -> String {
        subject(&self.variable, &self.api)
    }
}

/// A variable, or else the call that moved the data.
fn subject(variable: &Option<String>, api: &Option<String>) -> String {
    variable.clone().unwrap_or_else(|| format!("({})", api.as_deref().unwrap_or("unnamed")))
}

#[derive(Clone, Default, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub variable: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    pub count: u64,
    pub bytes: Option<Bytes>,
    /// The time of what was found. For waste, an estimate of what the advice would save.
    pub cost_ns: Option<Nanos>,
    /// What happens, with its figures, as a sentence without its place and its full stop.
    pub summary: String,
    pub advice: String,
    /// The directive or statement at the place.
    pub source_line: Option<String>,
}

impl Finding {
    /// What no other finding of its report has.
    pub(crate) fn identity(&self) -> (&'static str, &Option<String>, &Place) {
        (self.kind, &self.variable, &self.place)
    }
}
