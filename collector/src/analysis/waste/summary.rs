//! The charges that stand, by kind, variable and source line, so that processes can be merged.

use super::case::{Case, Means};
use super::hoisting::Regions;
use super::ledger::{Charge, Clause, Operations, Verdict};
use super::usage::Habits;
use super::{Account, table};
use crate::analysis::findings::LEAST_COST;
use crate::analysis::rows::place;
use crate::analysis::tally::{Sum, Tally};
use crate::api::Api;
use crate::process::Process;
use crate::report::units::count;
use crate::report::{self, Finding, Report};
use crate::selection::Sieve;
use crate::sources::{reduced, stem};
use crate::symbols::{Place, Symbols};
use offscope_trace::event::{Direction, MapType};
use offscope_trace::names;
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A variable at a place.
type Key = (Option<String>, Place);

/// What is known of a clause or call.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// One for each kind of finding.
    cases: Vec<Case>,
    /// By [`Operations`], needless or not.
    executions: [u64; 3],
}

impl Record {
    fn add(&mut self, case: Case) {
        match self.cases.iter_mut().find(|known| known.kind() == case.kind()) {
            Some(known) => known.merge(case),
            None => {
                self.cases.reserve_exact(1);
                self.cases.push(case)
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    records: FxHashMap<Key, Record>,
    /// For each charge that an observer was told of, the kind and key of its case unless it is void.
    #[serde(skip)]
    pub charges: Vec<Option<(&'static str, Key)>>,
    memory: BTreeMap<(u16, Option<String>, Option<Place>), report::Memory>,
    uncompared: u64,
    has_forgotten: bool,
}

impl Account {
    pub fn peak(&self, device: DeviceId) -> Option<Bytes> {
        self.usage.devices.iter().find(|(id, _)| *id == device).map(|(_, level)| level.peak)
    }
}

/// Puts one process's ids into words.
struct Naming<'a> {
    process: &'a Process<'a>,
    symbols: &'a mut Symbols,
    launched: FxHashMap<SiteId, Option<&'a str>>,
    places: FxHashMap<SiteId, Place>,
}

impl Naming<'_> {
    fn place(&mut self, site: SiteId) -> Place {
        let kernel = self.launched.get(&site).copied().flatten();
        self.places
            .entry(site)
            .or_insert_with(|| place(self.symbols, &self.process.catalog, site, kernel))
            .clone()
    }

    fn variable(&self, name: NameId) -> Option<String> {
        self.process.catalog.name(name).map(str::to_owned)
    }

    /// Whether the data is the runtime's or the compiler's, or a reduction's result.
    fn is_exempt(&mut self, site: SiteId, name: NameId, verdict: Verdict) -> bool {
        let catalog = &self.process.catalog;
        let is_directive = catalog.sites.get(&site).is_some_and(|site| site.source.is_some());
        match catalog.name(name) {
            _ if matches!(verdict, Verdict::Piecemeal | Verdict::Tiny) => false,
            // Among clauses with names, this is the object whose members they are.
            None => is_directive && verdict == Verdict::Reallocated,
            Some(name) if name.starts_with('(') => true,
            Some(name) => {
                let place = self.place(site);
                let directive = self.symbols.quote(&place).unwrap_or_default();
                reduced(&directive).iter().any(|reduced| reduced == stem(name))
            }
        }
    }
}

impl Summary {
    /// `is_whole` says that no kernel or transfer of the process is missing.
    pub fn of(
        (process, sieve): (&Process, &Sieve),
        account: &Account,
        tally: &Tally,
        is_whole: bool,
        symbols: &mut Symbols,
    ) -> Self {
        let (catalog, shown) = (&process.catalog, sieve.clip(process.began, process.ended));
        let launched = tally.kernels.keys().map(|key| (key.site, catalog.name(key.name))).collect();
        let mut naming = Naming { process, symbols, launched, places: FxHashMap::default() };
        let mut summary =
            Self { uncompared: account.uncompared, has_forgotten: account.has_forgotten, ..Self::default() };
        let map_types: FxHashMap<_, _> =
            tally.transfers.keys().map(|key| ((key.site, key.variable), key.map_type)).collect();

        for (charge, sum) in &account.charges.all {
            let Charge {
                clause: clause @ Clause { site, variable: name, .. },
                judgement,
                device,
                partner,
                ..
            } = *charge;
            let (verdict, map_type) =
                (judgement.verdict, map_types.get(&(site, name)).copied().unwrap_or_default());
            if !account.charges.stands(charge)
                || !account.runs.bear_out(clause, verdict)
                || (verdict.needs_whole_trace() && !is_whole)
                || (verdict == Verdict::Reallocated && map_type.has(MapType::PRIVATE))
                || naming.is_exempt(site, name, verdict)
            {
                summary.charges.extend(account.is_observed.then_some(None));
                continue;
            }
            let overhead = tally.overhead.of(partner.unwrap_or(site), verdict == Verdict::Tiny, catalog);
            let spared = Nanos((overhead * sum.count as f64) as u64);
            let count = if partner.is_none() { sum.count } else { 0 };
            let is_free = partner.is_some() && verdict.operations() == Some(Operations::Allocations);
            // What is not known may be either.
            let unknown = Habits { is_sent: true, device_changes: true, ..Habits::default() };
            let case = Case {
                variable: naming.variable(name),
                place: naming.place(site),
                means: Means::of(Api::at(catalog, site), map_type),
                kernel: naming
                    .launched
                    .get(&site)
                    .map(|symbol| symbol.map_or("a kernel".into(), |symbol| names::kernel(symbol).name)),
                sum: Sum {
                    count,
                    time: if verdict == Verdict::Tiny { spared } else { sum.time + spared },
                    bytes: if is_free { Bytes(0) } else { sum.bytes },
                    ..*sum
                },
                own_time: sum.time,
                verdicts: [(verdict, count)].into(),
                is_in_doubt: judgement.doubt.is_some() || !is_whole,
                devices: [device.number()].into(),
                habits: account.usage.habits(device, name, site).unwrap_or(unknown),
                least_cost: Nanos((shown.end - shown.start).0 / 100),
            };
            let key = (case.variable.clone(), case.place.clone());
            summary.charges.extend(account.is_observed.then(|| Some((verdict.kind(), key.clone()))));
            summary.records.entry(key).or_default().add(case);
        }

        let copies = tally.transfers.iter().filter_map(|(key, copies)| {
            let operations = match key.direction {
                Direction::ToDevice => Operations::Uploads,
                Direction::FromDevice => Operations::Downloads,
                Direction::DeviceToDevice => return None,
            };
            Some((operations, (key.site, key.variable), copies.all.count))
        });
        let allocations =
            tally.allocated.iter().map(|(clause, count)| (Operations::Allocations, *clause, *count));
        for (operations, (site, name), count) in copies.chain(allocations) {
            let record = summary.records.entry((naming.variable(name), naming.place(site))).or_default();
            record.executions[operations as usize] += count;
        }

        for row in account.usage.rows.iter().filter(|row| row.level.peak > Bytes(0)) {
            let (first, (open, starts)) = (&row.allocation, row.open);
            if sieve.takes_device(first.device) && (row.allocations > 0 || sieve.takes_all_kernels()) {
                summary.add_memory(report::Memory {
                    variable: naming.variable(first.variable),
                    place: naming.place(first.site),
                    device: first.device.number(),
                    allocations: row.allocations,
                    peak_bytes: row.level.peak,
                    present_ns: row.present
                        + Nanos((u128::from(shown.end.0) * u128::from(open)).saturating_sub(starts) as u64),
                    most_references: row.most_references,
                    left_allocated: open,
                    references_left: row.most_references.map(|_| row.references_left),
                });
            }
        }
        summary
    }

    pub fn merge(&mut self, other: Self) {
        for (key, record) in other.records {
            let known = self.records.entry(key).or_default();
            record.cases.into_iter().for_each(|case| known.add(case));
            known.executions.iter_mut().zip(record.executions).for_each(|(all, more)| *all += more);
        }
        other.memory.into_values().for_each(|row| self.add_memory(row));
        self.charges.extend(other.charges);
        self.uncompared += other.uncompared;
        self.has_forgotten |= other.has_forgotten;
    }

    fn add_memory(&mut self, row: report::Memory) {
        let key = (row.device, row.variable.clone(), row.variable.is_none().then(|| row.place.clone()));
        let Some(known) = self.memory.get_mut(&key) else { return drop(self.memory.insert(key, row)) };
        known.allocations += row.allocations;
        known.peak_bytes = known.peak_bytes.max(row.peak_bytes);
        known.present_ns += row.present_ns;
        known.most_references = known.most_references.max(row.most_references);
        known.left_allocated += row.left_allocated;
        known.references_left =
            known.references_left.into_iter().chain(row.references_left).reduce(|a, b| a + b);
    }

    /// `sees_all` says that no transfer can have gone unseen.
    pub fn fill(&mut self, report: &mut Report, sees_all: bool) {
        let is_worth_it = |case: &&Case| {
            !matches!(case.verdict(), Verdict::Piecemeal | Verdict::Tiny)
                || case.sum.time >= case.least_cost.min(LEAST_COST)
        };
        let records = std::mem::take(&mut self.records);
        let mut records = Vec::from_iter(&records);
        records.sort_unstable_by_key(|(key, _)| *key);
        let cases = records
            .iter()
            .flat_map(|(_, record)| record.cases.iter().filter(is_worth_it).map(move |case| (case, *record)));
        let mut cases: Vec<_> = cases.collect();
        cases.sort_by_cached_key(|(case, _)| case.kind());
        let regions = Regions::new(cases.iter().map(|(case, _)| *case));
        // A clause may be needed in what is filtered out or lost.
        let knows_all = sees_all && !report.filtered;
        let executions = |case: &Case, record: &Record| {
            Some(record.executions[case.verdict().operations()? as usize]).filter(|all| knows_all && *all > 0)
        };
        report.findings.extend(cases.iter().map(|(case, record)| Finding {
            kind: case.kind(),
            variable: case.variable.clone(),
            place: case.place.clone(),
            count: case.sum.count,
            bytes: Some(case.sum.bytes).filter(|_| case.verdict() != Verdict::Tiny),
            cost_ns: case.sum.total_time(),
            summary: case.summary(),
            advice: regions.advice(case).unwrap_or_else(|| case.advice(executions(case, record))),
            source_line: None,
        }));

        let costs = || {
            cases
                .iter()
                .filter(|(case, _)| case.verdict() != Verdict::Unreleased)
                .map(|(case, _)| case.sum.total_time())
        };
        let is_known = sees_all && self.uncompared == 0 && costs().all(|cost| cost.is_some());
        report.avoidable_ns = Some(costs().flatten().sum()).filter(|sum: &Nanos| is_known || sum.0 > 0);
        report.uncompared_transfers = self.uncompared;
        report.memory = std::mem::take(&mut self.memory).into_values().collect();
        report.memory.sort_by_key(|row| Reverse(row.peak_bytes));
        if self.has_forgotten {
            let (blocks, parts) = (count(table::MOST_BLOCKS as u64), count(table::MOST_PARTS as u64));
            report.warnings.push(format!(
                "repeats that lie more than {blocks} other allocations or {parts} other sections apart were not sought"
            ));
        }
    }

    /// For each charge, the place of its finding among these.
    pub fn findings_of_charges(self, findings: &[Finding]) -> Vec<Option<usize>> {
        if self.charges.is_empty() {
            return Vec::new();
        }
        let places: FxHashMap<_, _> = findings.iter().map(Finding::identity).zip(0..).collect();
        let place = |(kind, (variable, place)): &(_, Key)| places.get(&(*kind, variable, place)).copied();
        self.charges.iter().map(|charge| place(charge.as_ref()?)).collect()
    }
}
