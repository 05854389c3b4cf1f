//! Checks single events, which no report shows.

use crate::case::Case;
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::reader::ProcessTrace;
use std::collections::HashMap;

/// All events of the latest run, by start.
pub fn events(case: &Case) -> Vec<Event> {
    let mut events = Vec::new();
    for path in case.files("events") {
        let trace = ProcessTrace::open(&path).unwrap();
        for chunk in &trace.chunks {
            assert_eq!(trace.read(chunk, |event| events.push(*event)).unwrap(), 0);
        }
    }
    events.sort_by_key(|event| event.start);
    events
}

/// Asserts that each piece of device work lies between the call that submitted it and the return
/// of the next wait, in a program whose waits cover all earlier work. Returns how many do.
pub fn assert_causal(events: &[Event]) -> usize {
    let mut submitted = HashMap::new();
    for event in events.iter().filter(|event| matches!(event.kind, Kind::Submit(_))) {
        submitted.entry(event.call).or_insert(event.start);
    }
    let waits: Vec<_> = events.iter().filter(|event| event.kind == Kind::Wait).collect();
    let is_work = |event: &&Event| {
        matches!(
            (event.lane, event.kind),
            (Lane::Queue(_), Kind::Kernel(_) | Kind::Transfer(_) | Kind::Fill { .. })
        )
    };
    let mut checked = 0;
    for work in events.iter().filter(is_work) {
        let cause = *submitted.get(&work.call).unwrap_or_else(|| panic!("no call caused {work:?}"));
        assert!(cause <= work.start, "{work:?} starts before its call, at {cause:?}");
        let later = &waits[waits.partition_point(|wait| wait.start < cause)..];
        // A construct may wait more than once.
        if let Some(wait) = later.iter().take_while(|wait| wait.call == work.call).last().or(later.first()) {
            assert!(work.end() <= wait.end(), "{work:?} ends after {wait:?}");
            checked += 1;
        }
    }
    checked
}
