//! One process's sequence of packets, with its clock and its interned strings.

use super::proto::{
    self, DebugAnnotation, Interned, InternedData, TracePacket, TrackDescriptor, TrackEvent, field,
};
use super::sink::Sink;
use super::slices::Value;
use offscope_trace::units::Nanos;
use prost::Message;
use prost::encoding::{
    WireType, double, encode_key, encode_varint, encoded_len_varint, fixed64, message, uint32, uint64,
};
use rustc_hash::FxHashMap;

/// A track's uuid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track(pub u64);

/// The encoded category, name and arguments that many slices share, and the name of the one
/// argument in which they differ.
pub struct Style {
    fields: Vec<u8>,
    amount_name: Option<u64>,
}

/// What one slice adds to its style.
#[derive(Default)]
pub struct Particulars<'a> {
    pub amount: u64,
    pub more: &'a [(&'a str, Value)],
    pub flows_out: std::ops::Range<u64>,
    pub flow_in: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Table {
    Category,
    Name,
    Argument,
    Text,
}

pub struct Packets<'a> {
    sink: &'a mut Sink,
    sequence: u32,
    /// The moment that is time zero.
    origin: Nanos,
    /// The reading of the incremental clock.
    now: Nanos,
    interned: FxHashMap<(Table, String), u64>,
    event: Vec<u8>,
}

impl<'a> Packets<'a> {
    pub fn new(sink: &'a mut Sink, sequence: u32, origin: Nanos) -> Self {
        let mut packets =
            Self { sink, sequence, origin, now: origin, interned: FxHashMap::default(), event: Vec::new() };
        let clock =
            |clock_id| proto::Clock { clock_id, timestamp: 0, is_incremental: clock_id == proto::OWN_CLOCK };
        packets.write(TracePacket {
            sequence_flags: proto::STATE_CLEARED,
            clock_snapshot: Some(proto::ClockSnapshot {
                clocks: vec![clock(proto::OWN_CLOCK), clock(proto::BOOT_CLOCK)],
            }),
            trace_packet_defaults: Some(proto::TracePacketDefaults { timestamp_clock_id: proto::OWN_CLOCK }),
            ..TracePacket::default()
        });
        packets
    }

    pub fn declare(&mut self, track: TrackDescriptor) {
        self.write(TracePacket { track_descriptor: Some(track), ..TracePacket::default() });
    }

    pub fn style(
        &mut self,
        category: &str,
        name: &str,
        arguments: &[(&str, Value)],
        amount: Option<&str>,
    ) -> Style {
        let event = TrackEvent {
            category_iid: self.intern(Table::Category, category),
            name_iid: self.intern(Table::Name, name),
            debug_annotations: self.annotations(arguments),
        };
        Style {
            fields: event.encode_to_vec(),
            amount_name: amount.map(|name| self.intern(Table::Argument, name)),
        }
    }

    /// Begins a slice, or writes an instant.
    #[inline]
    pub fn begin(
        &mut self,
        at: Nanos,
        track: Track,
        is_instant: bool,
        style: &Style,
        particulars: Particulars,
    ) {
        if !particulars.more.is_empty() {
            let more = self.annotations(particulars.more);
            message::encode_repeated(field::ANNOTATION, &more, &mut self.event);
        }
        let event = &mut self.event;
        event.extend_from_slice(&style.fields);
        if let Some(name) = &style.amount_name {
            encode_key(field::ANNOTATION, WireType::LengthDelimited, event);
            let length = uint64::encoded_len(field::ANNOTATION_NAME, name)
                + uint64::encoded_len(field::UINT_VALUE, &particulars.amount);
            encode_varint(length as u64, event);
            uint64::encode(field::ANNOTATION_NAME, name, event);
            uint64::encode(field::UINT_VALUE, &particulars.amount, event);
        }
        particulars.flows_out.for_each(|flow| fixed64::encode(field::FLOW, &flow, event));
        particulars.flow_in.inspect(|flow| fixed64::encode(field::TERMINATING_FLOW, flow, event));
        self.write_event(at, track, if is_instant { proto::INSTANT } else { proto::BEGIN });
    }

    #[inline]
    pub fn end(&mut self, at: Nanos, track: Track) {
        self.write_event(at, track, proto::END);
    }

    pub fn count(&mut self, at: Nanos, track: Track, value: i64) {
        uint64::encode(field::COUNTER_VALUE, &(value as u64), &mut self.event);
        self.write_event(at, track, proto::COUNTER);
    }

    pub fn measure(&mut self, at: Nanos, track: Track, value: f64) {
        double::encode(field::DOUBLE_COUNTER_VALUE, &value, &mut self.event);
        self.write_event(at, track, proto::COUNTER);
    }

    #[inline]
    fn write_event(&mut self, at: Nanos, track: Track, kind: u64) {
        uint64::encode(field::TYPE, &kind, &mut self.event);
        uint64::encode(field::TRACK, &track.0, &mut self.event);
        // The incremental clock cannot go back.
        let is_late = at < self.now;
        let time = (at - if is_late { self.origin } else { self.now }).0;
        self.now = self.now.max(at);
        let length = uint64::encoded_len(field::TIMESTAMP, &time)
            + if is_late { uint32::encoded_len(field::TIMESTAMP_CLOCK, &proto::BOOT_CLOCK) } else { 0 }
            + uint32::encoded_len(field::SEQUENCE, &self.sequence)
            + (1 + encoded_len_varint(self.event.len() as u64) + self.event.len());

        let block = &mut self.sink.block;
        encode_key(proto::PACKET, WireType::LengthDelimited, block);
        encode_varint(length as u64, block);
        uint32::encode(field::SEQUENCE, &self.sequence, block);
        encode_key(field::TRACK_EVENT, WireType::LengthDelimited, block);
        encode_varint(self.event.len() as u64, block);
        block.append(&mut self.event);
        if is_late {
            uint32::encode(field::TIMESTAMP_CLOCK, &proto::BOOT_CLOCK, block);
        }
        uint64::encode(field::TIMESTAMP, &time, block);
        self.sink.send_if_full();
    }

    fn annotations(&mut self, arguments: &[(&str, Value)]) -> Vec<DebugAnnotation> {
        let annotate = |(name, value): &(&str, Value)| {
            let mut annotation = DebugAnnotation {
                name_iid: self.intern(Table::Argument, name),
                ..DebugAnnotation::default()
            };
            match value {
                Value::Text(text) => annotation.string_value_iid = Some(self.intern(Table::Text, text)),
                Value::Whole(number) => annotation.uint_value = Some(*number),
                Value::Real(number) => annotation.double_value = Some(*number),
            }
            annotation
        };
        arguments.iter().map(annotate).collect()
    }

    fn intern(&mut self, table: Table, text: &str) -> u64 {
        let next = self.interned.len() as u64 + 1;
        let iid = *self.interned.entry((table, text.to_owned())).or_insert(next);
        if iid == next {
            let mut data = InternedData::default();
            let entries = match table {
                Table::Category => &mut data.event_categories,
                Table::Name => &mut data.event_names,
                Table::Argument => &mut data.debug_annotation_names,
                Table::Text => &mut data.debug_annotation_string_values,
            };
            entries.push(Interned { iid, text: text.to_owned() });
            self.write(TracePacket { interned_data: Some(data), ..TracePacket::default() });
        }
        iid
    }

    fn write(&mut self, packet: TracePacket) {
        message::encode(
            proto::PACKET,
            &TracePacket { trusted_packet_sequence_id: self.sequence, ..packet },
            &mut self.sink.block,
        );
        self.sink.send_if_full();
    }
}
