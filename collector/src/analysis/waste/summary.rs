//! Merges the processes' charges by kind, variable and source line, into the report.

use super::advice::{self, Case, Means};
use super::ledger::{Charge, Clause, Verdict};
use super::usage::Habits;
use super::{Account, table};
use crate::analysis::findings::LEAST_COST;
use crate::analysis::rows::place;
use crate::analysis::tally::{Sum, Tally};
use crate::process::Process;
use crate::report::units::count;
use crate::report::{self, Finding, Report};
use crate::selection::Sieve;
use crate::symbols::{Place, Symbols};
use offscope_trace::event::MapType;
use offscope_trace::units::{Bytes, DeviceId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

type Key = (&'static str, Option<String>, Place);

#[derive(Default)]
pub struct Summary {
    numbers: FxHashMap<Key, usize>,
    cases: Vec<Case>,
    /// For each charge, its case unless it is void.
    pub charges: Vec<Option<usize>>,
    memory: BTreeMap<(u16, Option<String>, Option<Place>), report::Memory>,
    uncompared: u64,
    has_forgotten: bool,
}

impl Account {
    pub fn peak(&self, device: DeviceId) -> Option<Bytes> {
        self.usage.devices.iter().find(|(id, _)| *id == device).map(|(_, level)| level.peak)
    }
}

impl Summary {
    /// `is_whole` says that no kernel or transfer of the process is missing.
    pub fn add(
        &mut self,
        (process, sieve): (&Process, &Sieve),
        account: &Account,
        tally: &Tally,
        is_whole: bool,
        symbols: &mut Symbols,
    ) {
        let catalog = &process.catalog;
        let launched: FxHashMap<_, _> =
            tally.kernels.keys().map(|key| (key.site, catalog.name(key.name))).collect();
        let map_types: FxHashMap<_, _> =
            tally.transfers.keys().map(|key| ((key.site, key.variable), key.map_type)).collect();
        let mut places = FxHashMap::default();
        let mut place_of = |site: SiteId| {
            let kernel = launched.get(&site).copied().flatten();
            places.entry(site).or_insert_with(|| place(symbols, catalog, site, kernel)).clone()
        };
        for (charge, sum) in &account.charges.all {
            let Charge {
                clause: clause @ Clause { site, variable: name, .. },
                judgement,
                device,
                partner,
                ..
            } = *charge;
            let (verdict, variable) = (judgement.verdict, catalog.name(name));
            let api = catalog.sites.get(&site).map_or("", |site| &site.api);
            let map_type = map_types.get(&(site, name)).copied().unwrap_or_default();
            let is_runtime_data =
                variable.is_some_and(|name| name.starts_with('(')) && verdict != Verdict::Piecemeal;
            let is_by_nature = map_type.has(MapType::PRIVATE) && verdict == Verdict::Reallocated;
            if !account.charges.stands(charge)
                || !account.runs.bear_out(clause, verdict)
                || (verdict.needs_whole_trace() && !is_whole)
                || is_runtime_data
                || is_by_nature
            {
                self.charges.push(None);
                continue;
            }

            let key = (verdict.kind(), variable.map(str::to_owned), place_of(site));
            let number = *self.numbers.entry(key).or_insert_with_key(|(_, variable, place)| {
                let kernel = launched.get(&site).copied().flatten();
                self.cases.push(Case::new(variable.clone(), place.clone(), Means::of(api, map_type), kernel));
                self.cases.len() - 1
            });
            self.charges.push(Some(number));

            let case = &mut self.cases[number];
            let overhead = tally.overhead.of(partner.unwrap_or(site), verdict == Verdict::Tiny, catalog);
            let spared = Nanos((overhead * sum.count as f64) as u64);
            let time = if verdict == Verdict::Tiny { spared } else { sum.time + spared };
            case.sum += Sum { count: if partner.is_none() { sum.count } else { 0 }, time, ..*sum };
            case.own_time += sum.time;
            *case.verdicts.entry(verdict).or_default() += sum.count;
            case.is_in_doubt |= judgement.doubt.is_some() || !is_whole;
            case.devices.insert(device.number());
            // What is not known may be either.
            let unknown = Habits { is_sent: true, device_changes: true, ..Habits::default() };
            case.habits |= account.usage.habits(device, name, site).unwrap_or(unknown);
            let shown = sieve.clip(process.began, process.ended);
            case.least_cost = case.least_cost.min(Nanos((shown.end - shown.start).0 / 100));
        }

        let end = u128::from(sieve.clip(process.ended, process.ended).end.0);
        for row in account.usage.rows.iter().filter(|row| row.level.peak > Bytes(0)) {
            let (first, (open, starts)) = (&row.allocation, row.open);
            if !sieve.takes_device(first.device) || (row.allocations == 0 && !sieve.takes_all_kernels()) {
                continue;
            }
            let (variable, place) = (catalog.name(first.variable).map(str::to_owned), place_of(first.site));
            let key = (first.device.number(), variable.clone(), variable.is_none().then(|| place.clone()));
            let device = key.0;
            let merged = self.memory.entry(key).or_insert(report::Memory {
                variable,
                place,
                device,
                ..Default::default()
            });
            merged.allocations += row.allocations;
            merged.peak_bytes = merged.peak_bytes.max(row.level.peak);
            merged.present_ns += row.present + Nanos((end * u128::from(open)).saturating_sub(starts) as u64);
            merged.most_references = merged.most_references.max(row.most_references);
            merged.left_allocated += open;
            merged.references_left =
                row.most_references.map(|_| merged.references_left.unwrap_or(0) + row.references_left);
        }
        self.uncompared += account.uncompared;
        self.has_forgotten |= account.has_forgotten;
    }

    /// `sees_all` says that no transfer can have gone unseen.
    pub fn fill(&mut self, report: &mut Report, sees_all: bool) {
        let is_worth_it = |case: &&Case| {
            !matches!(case.verdict(), Verdict::Piecemeal | Verdict::Tiny)
                || case.sum.time >= case.least_cost.min(LEAST_COST)
        };
        let cases: Vec<_> = self.cases.iter().filter(is_worth_it).collect();
        let findings = advice::findings(&cases);
        let costs = || {
            findings
                .iter()
                .filter(|finding| finding.kind != Verdict::Unreleased.kind())
                .map(|finding| finding.cost_ns)
        };
        let is_known = sees_all && self.uncompared == 0 && costs().all(|cost| cost.is_some());
        report.avoidable_ns = Some(costs().flatten().sum()).filter(|sum: &Nanos| is_known || sum.0 > 0);
        report.uncompared_transfers = self.uncompared;
        report.findings.extend(findings);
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
        let mut places = vec![None; self.cases.len()];
        for (at, finding) in findings.iter().enumerate() {
            let key = (finding.kind, finding.variable.clone(), finding.place.clone());
            self.numbers.get(&key).inspect(|case| places[**case] = Some(at));
        }
        self.charges.into_iter().map(|case| places[case?]).collect()
    }
}
