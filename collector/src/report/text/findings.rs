//! The findings, by their fixes, and what mending them would save.

use super::{FIXES, OTHERS, more};
use crate::report::table::{paragraph, quotation};
use crate::report::units::{counted, duration};
use crate::report::{Finding, Report};
use crate::symbols::Place;
use offscope_trace::units::Nanos;
use std::collections::HashMap;

/// Findings that share a fix stand together, above it. `limit` bounds the fixes, and the findings of each.
pub fn section(findings: &[Finding], limit: usize) -> String {
    let (mut groups, mut by_advice) = (Vec::<Vec<&Finding>>::new(), HashMap::new());
    for finding in findings {
        let group = *by_advice.entry(&finding.advice).or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(finding);
    }
    // What has no measured cost keeps its place before or after the rest.
    let measured = groups.iter().position(|group| group[0].cost_ns.is_some()).unwrap_or(groups.len());
    groups[measured..].sort_by_key(|group| {
        std::cmp::Reverse(group.iter().filter_map(|finding| finding.cost_ns).sum::<Nanos>())
    });
    let (mut text, mut shown) = (String::new(), 0);
    for group in groups.iter().take(limit) {
        let places = group[..group.len().min(limit.max(OTHERS))].chunk_by(|a, b| a.place == b.place);
        for (number, of_place) in places.enumerate() {
            text.extend(of_place.iter().map(|finding| headline(finding)));
            let quoted = of_place[0].source_line.iter().filter(|_| number == 0 || limit > FIXES);
            text.extend(quoted.map(|line| quotation(line)));
            shown += of_place.len();
        }
        text += &paragraph("    ", &group[0].advice);
    }
    if text.is_empty() { text } else { format!("Findings\n{text}{}", more(findings.len(), shown)) }
}

pub fn headline(Finding { place, summary, .. }: &Finding) -> String {
    paragraph("  ", &if *place == Place::default() { summary.clone() } else { format!("{place}  {summary}") })
}

pub fn uncompared(report: &Report) -> Option<String> {
    (report.uncompared_transfers > 0).then(|| {
        format!(
            "The contents of {} were not read, and may hide repeats.",
            counted(report.uncompared_transfers, "transfer")
        )
    })
}

pub fn avoidable(report: &Report) -> String {
    let saving = report.avoidable_ns.filter(|time| time.0 > 0).map(|time| {
        format!(
            "Removing all waste would save an estimated {}, of {}.",
            duration(time),
            duration(report.time.wall_ns)
        )
    });
    saving.into_iter().chain(uncompared(report)).map(|line| paragraph("", &line)).collect()
}
