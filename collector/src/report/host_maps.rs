//! The map clauses of constructs that ran on the host. They moved nothing, and tell what a device would be asked for.

use super::table::table;
use super::text::more;
use super::units::{bytes, count};
use crate::symbols::Place;
use offscope_trace::event::MapType;
use offscope_trace::units::Bytes;
use serde::Serialize;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Clause {
    pub variable: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    pub api: Option<String>,
    pub map_type: Option<String>,
}

#[derive(Serialize)]
pub struct HostMap {
    #[serde(flatten)]
    pub clause: Clause,
    pub count: u64,
    /// Of all executions together.
    pub bytes: Bytes,
}

impl Clause {
    pub(crate) fn new(variable: Option<&str>, place: Place, api: Option<String>, map_type: MapType) -> Self {
        Self { variable: variable.map(str::to_owned), place, api, map_type: map_type.spelling() }
    }
}

/// The largest first.
pub(crate) fn rank(sums: impl Iterator<Item = (Clause, u64, Bytes)>) -> Vec<HostMap> {
    let mut maps: Vec<_> = sums.map(|(clause, count, bytes)| HostMap { clause, count, bytes }).collect();
    maps.sort_by_key(|map| std::cmp::Reverse(map.bytes));
    maps
}

pub(super) fn text(maps: &[HostMap], limit: usize) -> String {
    let mut rows =
        vec![["Mapped on the host, not moved", "at", "as", "count", "bytes"].map(String::from).to_vec()];
    rows.extend(maps.iter().take(limit).map(|HostMap { clause, count: times, bytes: size }| {
        let what = clause
            .variable
            .clone()
            .unwrap_or_else(|| format!("({})", clause.api.as_deref().unwrap_or("unnamed")));
        let map_type = clause.map_type.clone().unwrap_or_default();
        vec![format!("  {what}"), clause.place.to_string(), map_type, count(*times), bytes(*size)]
    }));
    if maps.is_empty() { String::new() } else { table(3, rows) + &more(maps.len(), limit) }
}
