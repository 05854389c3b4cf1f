//! The map clauses of constructs that ran on the host. They moved nothing, and tell what a device would be asked for.

use super::table::row;
use super::text::listing;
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
    let rows = maps.iter().map(|map| {
        let what = format!("  {}", super::subject(&map.variable, &map.api));
        row![what, map.place, map.map_type.as_deref().unwrap_or_default(), count(map.count), bytes(map.bytes)]
    });
    listing(3, &["Mapped on the host, not moved", "at", "as", "count", "bytes"], rows, limit)
}
