//! What `--counters` asks for. One list names both a CPU's events, as `perf` does, and a GPU's metrics.

use crate::names::kernel_matches;
use crate::settings;
use std::ops::RangeInclusive;

pub const CYCLES: &str = "cycles";
pub const INSTRUCTIONS: &str = "instructions";
pub const CACHE_MISSES: &str = "cache-misses";
pub const BRANCH_MISSES: &str = "branch-misses";
/// In nanoseconds. Every counted launch on a CPU has it.
pub const TASK_CLOCK: &str = "task-clock";
pub const PAGE_FAULTS: &str = "page-faults";
pub const CONTEXT_SWITCHES: &str = "context-switches";
/// The part of the task clock in which the processor's counters were free for us. It is recorded
/// with every list that has such events, whose counts are scaled up from that part.
pub const TIME_COUNTED: &str = "time-counted";

/// Instructions per cycle, where both are counted.
pub const IPC: &str = "ipc";

/// The most events of a CPU in one list. No processor counts as many at once.
pub const MOST_CPU_EVENTS: usize = 16;

const DEFAULT: [&str; 6] = [CYCLES, INSTRUCTIONS, CACHE_MISSES, BRANCH_MISSES, PAGE_FAULTS, CONTEXT_SWITCHES];

/// How a CPU's event is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The `type` and `config` of `perf_event_attr`.
    Perf(u32, u64),
    TaskClock,
    ContextSwitches,
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;
const RAW: u32 = 4;
const MISSES: u64 = 1 << 16;

const EVENTS: [(&str, Source); 21] = [
    (CYCLES, Source::Perf(HARDWARE, 0)),
    (INSTRUCTIONS, Source::Perf(HARDWARE, 1)),
    ("cache-references", Source::Perf(HARDWARE, 2)),
    (CACHE_MISSES, Source::Perf(HARDWARE, 3)),
    ("branches", Source::Perf(HARDWARE, 4)),
    (BRANCH_MISSES, Source::Perf(HARDWARE, 5)),
    ("stalled-cycles-frontend", Source::Perf(HARDWARE, 7)),
    ("stalled-cycles-backend", Source::Perf(HARDWARE, 8)),
    ("ref-cycles", Source::Perf(HARDWARE, 9)),
    ("L1-dcache-loads", Source::Perf(CACHE, 0)),
    ("L1-dcache-load-misses", Source::Perf(CACHE, MISSES)),
    ("L1-icache-load-misses", Source::Perf(CACHE, 1 | MISSES)),
    ("LLC-loads", Source::Perf(CACHE, 2)),
    ("LLC-load-misses", Source::Perf(CACHE, 2 | MISSES)),
    ("dTLB-loads", Source::Perf(CACHE, 3)),
    ("dTLB-load-misses", Source::Perf(CACHE, 3 | MISSES)),
    (TASK_CLOCK, Source::TaskClock),
    (PAGE_FAULTS, Source::Perf(SOFTWARE, 2)),
    ("minor-faults", Source::Perf(SOFTWARE, 5)),
    ("major-faults", Source::Perf(SOFTWARE, 6)),
    (CONTEXT_SWITCHES, Source::ContextSwitches),
];

/// `perf`'s other names for some of them.
const ALIASES: [(&str, &str); 4] = [
    ("cpu-cycles", CYCLES),
    ("branch-instructions", "branches"),
    ("faults", PAGE_FAULTS),
    ("cs", CONTEXT_SWITCHES),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuEvent {
    pub name: String,
    pub source: Source,
}

impl CpuEvent {
    /// By one of `perf`'s names in any case, or as `rHEX`.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace('_', "-");
        let text = ALIASES.iter().find(|(alias, _)| *alias == text).map_or(text.as_str(), |(_, name)| name);
        if let Some((name, source)) = EVENTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Some(Self { name: (*name).to_owned(), source: *source });
        }
        let config = u64::from_str_radix(text.strip_prefix('r')?, 16).ok()?;
        Some(Self { name: text.to_owned(), source: Source::Perf(RAW, config) })
    }

    pub fn needs_hardware(&self) -> bool {
        matches!(self.source, Source::Perf(kind, _) if kind != SOFTWARE)
    }
}

/// The CPU's events in a list, each once.
pub fn of_cpu(list: &[String]) -> Vec<CpuEvent> {
    let mut events = Vec::new();
    for item in list {
        let names = if item.eq_ignore_ascii_case("default") { &DEFAULT[..] } else { &[item.as_str()] };
        for event in names.iter().copied().filter_map(CpuEvent::named) {
            if !events.contains(&event) {
                events.push(event);
            }
        }
    }
    events
}

/// What is left of a list for NVIDIA's GPUs.
pub fn of_gpu(list: &[String]) -> Vec<String> {
    list.iter().filter(|item| CpuEvent::named(item).is_none() && !is_amd_counter(item)).cloned().collect()
}

/// A GPU's metric begins with its unit and two underscores.
pub fn is_gpu_metric(name: &str) -> bool {
    name.contains("__")
}

/// Atomics in L2 and in LDS, bank conflicts, occupancy, and KiB of traffic each way.
pub const AMD_DEFAULT: [&str; 6] = [
    "TCC_ATOMIC_sum",
    "SQ_LDS_ATOMIC_RETURN",
    "SQ_LDS_BANK_CONFLICT",
    "OccupancyPercent",
    "FETCH_SIZE",
    "WRITE_SIZE",
];

/// AMD's counters begin with their block, as `SQ_WAVES`. Most of those derived from them are like `MemUnitBusy`.
pub fn is_amd_counter(name: &str) -> bool {
    const BLOCKS: [&str; 13] =
        ["CPC", "CPF", "GL2C", "GPU", "GRBM", "L2", "SPI", "SQ", "SQC", "TA", "TCC", "TCP", "TD"];
    let is_listed = |list: &[&str], text: &str| list.iter().any(|item| item.eq_ignore_ascii_case(text));
    let has_block = name.split_once('_').is_some_and(|(block, _)| is_listed(&BLOCKS, block));
    let is_derived = !name.contains('_')
        && name.chars().filter(char::is_ascii_uppercase).count() > 1
        && name.contains(char::is_lowercase);
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_gpu_metric(name);
    is_word && CpuEvent::named(name).is_none() && (has_block || is_derived || is_listed(&AMD_DEFAULT, name))
}

/// Whether a counter's values add up over launches, and are not rates, ratios or extremes.
pub fn adds_up(name: &str) -> bool {
    let is_extreme = ["_avr", "_max", "_min", "_UTIL"].iter().any(|end| name.ends_with(end));
    if is_amd_counter(name) {
        name.contains('_') && !is_extreme
    } else {
        name.ends_with(".sum") || !is_gpu_metric(name)
    }
}

/// Refuses a list that no machine could count.
pub fn check(list: &[String]) -> Result<(), String> {
    let is_wrong = |item: &String| !is_gpu_metric(item) && !item.eq_ignore_ascii_case("default");
    if let Some(wrong) = of_gpu(list).into_iter().find(is_wrong) {
        let names = EVENTS.map(|(name, _)| name).join(", ");
        return Err(format!(
            "{wrong:?} is no counter. A CPU has {names}, and raw events such as r01c2. \
             A GPU has the metrics that `ncu --query-metrics` or `rocprofv3 --list-avail` shows"
        ));
    }
    if of_cpu(list).len() > MOST_CPU_EVENTS {
        return Err(format!("a CPU counts at most {MOST_CPU_EVENTS} events in one run"));
    }
    Ok(())
}

/// The counters, kernels and launches that the environment asks for.
pub struct Wanted {
    pub list: Vec<String>,
    kernel: String,
    pub launches: RangeInclusive<u64>,
}

impl Default for Wanted {
    fn default() -> Self {
        Self { list: Vec::new(), kernel: String::new(), launches: 1..=u64::MAX }
    }
}

impl Wanted {
    pub fn from_environment() -> Option<Result<Self, String>> {
        let setting = |name| {
            Some(std::env::var_os(name)?.to_string_lossy().into_owned()).filter(|text| !text.is_empty())
        };
        let list = settings::list(&setting(settings::COUNTERS)?);
        let kernel = setting(settings::COUNTERS_KERNEL).unwrap_or_default();
        let launches =
            setting(settings::COUNTERS_LAUNCHES).map_or(Ok(1..=u64::MAX), |text| settings::launches(&text));
        Some(check(&list).and(launches).map(|launches| Self { list, kernel, launches }))
    }

    pub fn takes_kernel(&self, symbol: &str) -> bool {
        kernel_matches(symbol, &self.kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn events_as_people_type_them(index in 0..EVENTS.len(), shouted: bool, dash in "[-_]") {
            let (name, source) = EVENTS[index];
            let typed = if shouted { name.to_uppercase() } else { name.to_lowercase() }.replace('-', &dash);
            let list = [typed, "dram__bytes_read.sum".to_owned(), name.to_owned()];
            prop_assert_eq!(of_cpu(&list), [CpuEvent { name: name.to_owned(), source }]);
            prop_assert_eq!(of_gpu(&list), ["dram__bytes_read.sum"]);
            prop_assert!(check(&list).is_ok() && check(&[name.to_owned() + "x"]).is_err());
        }

        #[test]
        fn raw_events_keep_their_number(config: u64) {
            prop_assert_eq!(CpuEvent::named(&format!("R{config:04X}")).map(|event| event.source), Some(Source::Perf(RAW, config)));
        }
    }
}
