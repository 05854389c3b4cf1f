//! The map clauses of constructs that ran on the host. They moved nothing, and tell what a device would be asked for.

use super::table::table;
use super::text::more;
use super::units::{bytes, count};
use crate::symbols::Place;
use offscope_trace::event::MapType;
use offscope_trace::units::Bytes;
use serde::Serialize;

/// The variable, the place, the construct and the map type.
pub(crate) type Clause = (Option<String>, Place, Option<String>, MapType);

#[derive(Serialize)]
pub struct HostMap {
    pub variable: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    pub api: Option<String>,
    pub map_type: Option<String>,
    pub count: u64,
    /// Of all executions together.
    pub bytes: Bytes,
}

/// The largest first.
pub(crate) fn rank(sums: impl Iterator<Item = (Clause, u64, Bytes)>) -> Vec<HostMap> {
    let mut maps: Vec<_> = sums
        .map(|((variable, place, api, map_type), count, bytes)| HostMap {
            variable,
            place,
            api,
            map_type: map_type.spelling(),
            count,
            bytes,
        })
        .collect();
    maps.sort_by_key(|map| std::cmp::Reverse(map.bytes));
    maps
}

pub(super) fn text(maps: &[HostMap], limit: usize) -> String {
    let mut rows =
        vec![["Mapped on the host, not moved", "at", "as", "count", "bytes"].map(String::from).to_vec()];
    rows.extend(maps.iter().take(limit).map(|clause| {
        let what = clause
            .variable
            .clone()
            .unwrap_or_else(|| format!("({})", clause.api.as_deref().unwrap_or("unnamed")));
        let map_type = clause.map_type.clone().unwrap_or_default();
        vec![
            format!("  {what}"),
            clause.place.to_string(),
            map_type,
            count(clause.count),
            bytes(clause.bytes),
        ]
    }));
    if maps.is_empty() { String::new() } else { table(3, rows) + &more(maps.len(), limit) }
}
