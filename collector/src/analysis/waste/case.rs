//! All that is known of one kind of waste, for one variable at one place, and how to say it.

use super::ledger::Verdict;
use super::usage::Habits;
use crate::analysis::findings::{figures, figures_with_others};
use crate::analysis::tally::Sum;
use crate::api::Api;
use crate::report::units::{bytes, count, counted, duration};
use crate::symbols::Place;
use offscope_trace::event::MapType;
use offscope_trace::names;
use offscope_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How the program asked for an operation.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Means {
    Map(MapType),
    Update,
    /// A call that names one of OpenCL's buffers.
    Buffer,
    /// A call that names addresses.
    Call,
}

impl Means {
    pub fn of(api: Api, map_type: MapType) -> Self {
        match api {
            Api::TargetUpdate => Self::Update,
            Api::Target | Api::TargetData => Self::Map(map_type),
            Api::OpenCl => Self::Buffer,
            Api::OpenMpRoutine | Api::TaskWait | Api::MpiInit | Api::Other => Self::Call,
        }
    }

    pub fn has(self, bit: u16) -> bool {
        matches!(self, Self::Map(map_type) if map_type.has(bit))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub variable: Option<String>,
    pub place: Place,
    pub means: Means,
    /// The one that its construct or call launches.
    pub kernel: Option<String>,
    /// Its time is what would be saved.
    pub sum: Sum,
    /// That of the operations alone.
    pub own_time: Nanos,
    pub verdicts: BTreeMap<Verdict, u64>,
    pub is_in_doubt: bool,
    pub devices: BTreeSet<u16>,
    pub habits: Habits,
    /// A hundredth of the shortest process.
    pub least_cost: Nanos,
}

impl Case {
    pub fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.own_time += other.own_time;
        other
            .verdicts
            .into_iter()
            .for_each(|(verdict, count)| *self.verdicts.entry(verdict).or_default() += count);
        self.is_in_doubt |= other.is_in_doubt;
        self.devices.extend(other.devices);
        self.habits |= other.habits;
        self.least_cost = self.least_cost.min(other.least_cost);
    }

    /// The commonest.
    pub fn verdict(&self) -> Verdict {
        self.verdicts.iter().max_by_key(|(_, count)| **count).map_or(Verdict::Tiny, |(verdict, _)| *verdict)
    }

    pub fn kind(&self) -> &'static str {
        self.verdict().kind()
    }

    pub fn summary(&self) -> String {
        let sum = self.sum;
        let times = match self.verdicts.get(&self.verdict()).filter(|commonest| **commonest < sum.count) {
            Some(commonest) => figures_with_others(*commonest, sum),
            None => figures(sum),
        };
        let each = bytes(Bytes(sum.bytes.0 / sum.count.max(1)));
        let it = match (&self.variable, self.means, self.verdict()) {
            (Some(name), ..) => name.clone(),
            (_, Means::Call | Means::Buffer, _) => "the buffer".into(),
            // All of a construct's variables, where they have no names.
            _ => "data".into(),
        };
        let numbers: Vec<_> = self.devices.iter().map(u16::to_string).collect();
        let device = format!("device{} {}", if numbers.len() > 1 { "s" } else { "" }, numbers.join(", "));
        match self.verdict() {
            Verdict::Remapped | Verdict::Resent => format!("{it} is sent to {device} unchanged {times}"),
            Verdict::Refetched => format!("{it} is fetched again from {device} unchanged {times}"),
            Verdict::Returned => format!("{it} comes back from {device} unchanged {times}"),
            Verdict::Evicted | Verdict::SentBack => {
                format!("{it} is fetched and sent back to {device} unchanged {times}")
            }
            Verdict::Overwritten => {
                format!("{it} is sent to {device} and overwritten before any use {times}")
            }
            Verdict::Unread | Verdict::Echoed => {
                format!("{it} is sent to {device} {times}, and never used there")
            }
            Verdict::Reallocated => format!("{it} is freed and allocated again on {device} {times}"),
            Verdict::Unused => format!("{it} is allocated on {device} {times}, and never used there"),
            Verdict::Unreleased => {
                format!(
                    "{it} is still on {device} at exit ({}, {})",
                    counted(sum.count, "allocation"),
                    bytes(sum.bytes)
                )
            }
            Verdict::Piecemeal => {
                format!("{it} is copied in pieces of {each}, with no kernel between them, {times}")
            }
            Verdict::Tiny => format!(
                "{} kernels of {} follow each other closely{}, and launching them takes {}",
                count(sum.count),
                duration(Nanos(self.own_time.0 / sum.count.max(1))),
                self.kernel.as_ref().map_or(String::new(), |name| format!(" in {name}")),
                duration(sum.time)
            ),
        }
    }

    /// As a clause would have it.
    pub fn name(&self) -> &str {
        self.variable.as_deref().unwrap_or("VARIABLE")
    }

    pub fn is_fortran(&self) -> bool {
        self.place.file.as_deref().is_some_and(names::is_fortran)
    }

    /// A directive in the file's language, for the device that the data is on.
    pub fn directive(&self, construct: &str, clauses: &str) -> String {
        let device = match Vec::from_iter(&self.devices)[..] {
            [0] => String::new(),
            [only] => format!(" device({only})"),
            _ => " device(…)".into(),
        };
        let sentinel = if self.is_fortran() { "!$omp" } else { "#pragma omp" };
        format!("`{}`", format!("{sentinel} {construct}{device} {clauses}").trim_end())
    }
}
