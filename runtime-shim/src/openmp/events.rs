//! The events of a construct's own thread, for either runtime.

use crate::recorder::Writer;
use crate::scope::Scope;
use offscope_trace::event::{Event, Kind, Lane, MapType, Mapping};
use offscope_trace::units::{Bytes, Nanos};
use std::ops::Range;

impl Scope {
    /// With a copy of the encoder that is fitted to the kind, for the events of every construct.
    #[inline(always)]
    pub fn record_inline(&self, writer: &mut Writer, time: Range<Nanos>, kind: Kind) {
        let (Self { call, site, device, .. }, lane) = (*self, Lane::Thread(writer.thread));
        writer.record(&Event {
            start: time.start,
            duration: time.end - time.start,
            call,
            site,
            lane,
            device,
            kind,
        });
    }

    /// One copy of the encoder for all other events.
    #[inline(never)]
    pub fn record(&self, writer: &mut Writer, time: Range<Nanos>, kind: Kind) {
        self.record_inline(writer, time, kind);
    }

    /// A reference to present data, with the bits of a `MapType`.
    #[inline(always)]
    pub fn refer(&self, writer: &mut Writer, now: Nanos, address: usize, bytes: u64, bits: u16) {
        let mapping = Mapping { host_address: address as u64, map_type: MapType(bits), ..Mapping::default() };
        self.record_inline(writer, now..now, Kind::Reference { bytes: Bytes(bytes), mapping });
    }
}
