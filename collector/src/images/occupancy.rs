//! How full a kernel can make a multiprocessor, and what keeps it from more.

use crate::report::compiled::{Compiled, Occupancy};
use offscope_trace::compiled::Facts;
use offscope_trace::definition::Limits;
use offscope_trace::event::{Extent, Geometry};

const MOST_THREADS: u32 = 1024;

#[derive(Clone, Copy)]
struct Demand {
    threads: u32,
    registers: u32,
    scalar_registers: u32,
    shared_bytes: u32,
}

pub fn judge(facts: Facts) -> Compiled {
    Compiled { occupancy: occupancy(&facts), facts }
}

fn occupancy(facts: &Facts) -> Option<Occupancy> {
    let warp = facts.warp_size.filter(|size| [32, 64].contains(size))?;
    let share: Box<dyn Fn(Demand) -> Option<f64>> = match nvidia(&facts.arch) {
        Some(limits) => Box::new(move |demand| on_nvidia(demand, &limits)),
        None => {
            let unit = amd(&facts.arch, warp)?;
            Box::new(move |demand| Some(on_amd(demand, &unit, warp)))
        }
    };
    // OpenMP launches with its bound. Otherwise the user chooses, and may choose the best.
    let most = facts.max_threads.unwrap_or(MOST_THREADS).clamp(1, MOST_THREADS);
    let least = if facts.mode.is_some() { most } else { facts.min_threads.unwrap_or(1).min(most) };
    let best = |demand: Demand| {
        let sizes = (least.next_multiple_of(warp)..most).step_by(warp as usize).chain([most]);
        let shares = sizes.filter_map(|threads| Some((share(Demand { threads, ..demand })?, threads)));
        shares.max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let demand = Demand {
        threads: most,
        registers: facts.registers?.clamp(1, u16::MAX.into()),
        scalar_registers: facts.scalar_registers.unwrap_or(0),
        shared_bytes: facts.shared_bytes?.0.try_into().ok()?,
    };
    let (share, threads) = best(demand)?;
    let helps = |lighter| best(lighter).is_some_and(|(better, _)| better > share);
    let limited_by = match () {
        () if share >= 1.0 => None,
        () if helps(Demand { registers: 1, ..demand }) => Some("registers"),
        () if helps(Demand { shared_bytes: 0, ..demand }) => Some("shared_memory"),
        () if helps(Demand { scalar_registers: 0, ..demand }) => Some("scalar_registers"),
        // Two limits are equally tight.
        () if helps(Demand { registers: 1, scalar_registers: 0, shared_bytes: 0, ..demand }) => {
            Some("registers")
        }
        () => Some("threads"),
    };
    Some(Occupancy { share, threads, limited_by })
}

/// Blocks and shared memory are as `cuda_occupancy.h` has them, and threads as `ptxas` allows them.
fn nvidia(arch: &str) -> Option<Limits> {
    let sm = arch.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()?;
    let (threads, blocks, shared_kib) = match sm {
        50 | 53 | 60 | 62 => (2048, 32, 64),
        52 | 61 | 70 | 72 => (2048, 32, 96),
        75 => (1024, 16, 64),
        80 => (2048, 32, 164),
        86 | 88 => (1536, 16, 100),
        87 => (1536, 16, 164),
        89 | 120 | 121 => (1536, 24, 100),
        90 | 100 | 103 => (2048, 32, 228),
        101 | 110 => (1536, 24, 228),
        _ => return None,
    };
    Some(Limits {
        multiprocessors: 1,
        warp_size: 32,
        threads,
        blocks,
        registers: 64 << 10,
        shared_bytes: shared_kib << 10,
        reserved_shared_bytes: if sm >= 80 { 1024 } else { 0 },
    })
}

fn on_nvidia(demand: Demand, limits: &Limits) -> Option<f64> {
    let geometry = Geometry {
        threads: Extent { x: demand.threads, y: 1, z: 1 },
        registers: demand.registers as u16,
        shared_bytes: demand.shared_bytes,
        ..Geometry::default()
    };
    crate::analysis::occupancy(&geometry, limits)
}

/// Four SIMDs that share one LDS: a compute unit, or from gfx10 on a pair of them.
struct ComputeUnit {
    /// These three are for each SIMD and lane.
    waves: u32,
    registers: u32,
    register_unit: u32,
    shared_bytes: u32,
    teams: u32,
    shares_scalar_registers: bool,
}

/// As LLVM's back end has them.
fn amd(arch: &str, warp: u32) -> Option<ComputeUnit> {
    let (waves, registers, register_unit, shared_kib) = match arch.strip_prefix("gfx")? {
        "900" | "902" | "904" | "906" | "908" | "909" | "90c" => (10, 256, 4, 64),
        "90a" | "940" | "941" | "942" => (8, 512, 8, 64),
        "950" => (8, 512, 8, 160),
        "1010" | "1011" | "1012" | "1013" => (20, 512, 4, 128),
        "1100" | "1101" | "1151" | "1200" | "1201" => (16, 768, 12, 128),
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" | "1102" | "1103" | "1150" | "1152" => {
            (16, 512, 8, 128)
        }
        _ => return None,
    };
    let (is_gfx9, narrowing) = (arch.starts_with("gfx9"), 64 / warp);
    Some(ComputeUnit {
        waves,
        registers: registers * narrowing,
        register_unit: register_unit * narrowing,
        shared_bytes: shared_kib << 10,
        teams: if is_gfx9 { 16 } else { 32 },
        shares_scalar_registers: is_gfx9,
    })
}

fn on_amd(demand: Demand, unit: &ComputeUnit, warp: u32) -> f64 {
    const SIMDS: u32 = 4;
    let by_scalar_registers = match demand.scalar_registers {
        _ if !unit.shares_scalar_registers => unit.waves,
        ..=80 => 10,
        81..=88 => 9,
        89..=100 => 8,
        _ => 7,
    };
    let by_registers = unit.registers / demand.registers.next_multiple_of(unit.register_unit);
    let of_team = demand.threads.div_ceil(warp);
    // A team of one wave needs no barrier.
    let by_barriers = if of_team > 1 { unit.teams } else { u32::MAX };
    let by_shared = unit.shared_bytes.checked_div(demand.shared_bytes).unwrap_or(u32::MAX);
    let teams = (SIMDS * unit.waves.min(by_registers).min(by_scalar_registers) / of_team)
        .min(by_shared)
        .min(by_barriers);
    f64::from(teams * of_team) / f64::from(SIMDS * unit.waves)
}
