//! Ties the copies that helper threads make to the asynchronous routines that asked for them.

use crate::guard::lock;
use crate::lifecycle::PerProcess;
use offscope_trace::units::{CallId, DeviceId, SiteId};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

/// Past this many waiting requests, the oldest loses its site.
const MAX_REQUESTS: usize = 1 << 16;

pub struct Request {
    pub call: CallId,
    pub site: SiteId,
    pub destination: (DeviceId, Range<usize>),
    /// None for a fill.
    pub source: Option<(DeviceId, Range<usize>)>,
    pub bytes_left: usize,
}

static REQUESTS: PerProcess<Mutex<VecDeque<Request>>> = PerProcess::new();

pub fn add(request: Request) {
    let mut requests = lock(REQUESTS.get_or_init(Mutex::default));
    if requests.len() == MAX_REQUESTS {
        requests.pop_front();
    }
    requests.push_back(request);
}

/// The oldest request that this copy is part of.
pub fn claim(
    source: (DeviceId, usize),
    destination: (DeviceId, usize),
    bytes: usize,
) -> Option<(CallId, SiteId)> {
    let mut requests = lock(REQUESTS.get()?);
    let holds = |(device, range): &(DeviceId, Range<usize>), (on, address): (DeviceId, usize)| {
        *device == on && range.contains(&address)
    };
    let reads = |request: &Request| request.source.as_ref().is_none_or(|from| holds(from, source));
    let writes = |request: &Request| holds(&request.destination, destination);
    // A copy between devices may go through the host, in two halves.
    let is_half = |request: &Request| {
        let between_devices = |(device, _): &(DeviceId, _)| {
            super::devices::exists(*device) && super::devices::exists(request.destination.0)
        };
        request.source.as_ref().is_some_and(between_devices) && (reads(request) || writes(request))
    };
    let at = requests
        .iter()
        .position(|request| reads(request) && writes(request))
        .or_else(|| requests.iter().position(is_half))?;
    let request = &mut requests[at];
    let found = (request.call, request.site);
    if writes(request) {
        request.bytes_left = request.bytes_left.saturating_sub(bytes);
        if request.bytes_left == 0 {
            requests.remove(at);
        }
    }
    Some(found)
}
