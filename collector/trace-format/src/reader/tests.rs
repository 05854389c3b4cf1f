use super::*;
use crate::codec::tests::{encode_all, events};
use crate::event::{Kind, Lane};
use crate::limits;
use crate::live::{HEADER_BYTES, SLOT_BYTES, SLOT_HEADER_BYTES};
use crate::units::{CallId, DeviceId};
use proptest::prelude::*;
use proptest::sample::Index;

fn possible_events() -> impl Strategy<Value = Vec<Event>> {
    let earlier = |event: Event| Event {
        start: Nanos(event.start.0 >> 2),
        duration: Nanos(event.duration.0 >> 2),
        ..event
    };
    events().prop_map(move |events| events.into_iter().map(earlier).collect())
}

fn wait(start: u64, duration: u64) -> Event {
    let (start, duration, lane) = (Nanos(start), Nanos(duration), Lane::Thread(1));
    Event {
        start,
        duration,
        call: CallId(1),
        site: SiteId::NONE,
        lane,
        device: DeviceId::NONE,
        kind: Kind::Wait,
    }
}

fn label_of(id: u32, events: &[Event]) -> Label {
    let (earliest, latest) = span_of(&encode_all(events), events.len(), Nanos(u64::MAX)).unwrap().0;
    Label { content: Content::Events, id, count: events.len() as u32, earliest, latest }
}

fn packed(label: Label, payload: &[u8]) -> Vec<u8> {
    let (header, stored) = chunk::pack(&label, payload);
    [&header[..], &stored].concat()
}

/// The file's header, each chunk, and the end.
fn parts_of(chunks: &[Vec<Event>]) -> Vec<Vec<u8>> {
    let end = Definition::End(End { at: Nanos(1), status: 0, lost_events: 0 }).to_line();
    let end = packed(Label { id: chunks.len() as u32 + 1, count: 1, ..chunk::NO_GAPS }, &end);
    let chunks = (1..).zip(chunks).map(|(id, events)| packed(label_of(id, events), &encode_all(events)));
    [chunk::file_header()].into_iter().chain(chunks).chain([end]).collect()
}

/// A live file with one slot, in which these events are committed, and those after them only covered.
fn live_of(events: &[Event], committed: usize) -> Vec<u8> {
    let (label, length) = (label_of(1, events), encode_all(&events[..committed]).len() as u64);
    let words = [1 | 1 << 32, length | (committed as u64) << 32, label.earliest.0, label.latest.0, 0, 0];
    let mut file =
        [&[0; HEADER_BYTES], words.map(u64::to_le_bytes).as_flattened(), &encode_all(events)].concat();
    file.resize(HEADER_BYTES + SLOT_BYTES, 0);
    file
}

struct Files(tempfile::TempDir);

impl Files {
    fn new(events: &[u8]) -> Self {
        Self(tempfile::tempdir().unwrap()).with("events", events)
    }

    fn with(self, extension: &str, bytes: &[u8]) -> Self {
        std::fs::write(self.path().with_extension(extension), bytes).unwrap();
        self
    }

    fn path(&self) -> std::path::PathBuf {
        self.0.path().join("a.events")
    }

    /// The events in the order of their chunks' ids, and whether the reader noticed that something is wrong.
    fn read(&self, seal: Option<&Seal>) -> (Vec<Event>, bool) {
        let Ok(mut trace) = ProcessTrace::open_sealed(&self.path(), seal) else { return (Vec::new(), true) };
        trace.chunks.sort_by_key(|chunk| chunk.label.id);
        let mut events = Vec::new();
        let missing: u64 =
            trace.chunks.iter().map(|chunk| trace.read(chunk, |e| events.push(*e)).unwrap()).sum();
        (events, missing > 0 || trace.damage != Damage::default() || trace.ending == Ending::Cut)
    }
}

fn read_back(file: &[u8]) -> (Vec<Event>, bool) {
    Files::new(file).read(None)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn damage_is_noticed_and_costs_one_chunk(
        chunks in prop::collection::vec(possible_events(), 1..5), at: Index, flip in 1..=255u8,
    ) {
        let mut file = parts_of(&chunks).concat();
        prop_assert_eq!(read_back(&file), (chunks.concat(), false));

        let at = chunk::FILE_HEADER_BYTES + at.index(file.len() - chunk::FILE_HEADER_BYTES);
        let (prefix, noticed) = read_back(&file[..at]);
        prop_assert!(noticed && chunks.concat().starts_with(&prefix));

        file[at] ^= flip;
        let (rest, noticed) = read_back(&file);
        let without = |gone: usize| chunks.iter().enumerate().filter(move |(i, _)| *i != gone).flat_map(|(_, c)| c);
        prop_assert!(noticed && (0..=chunks.len()).any(|gone| without(gone).eq(&rest)));
    }

    #[test]
    fn a_chunk_may_move_or_repeat_but_not_vanish(
        mut chunks in prop::collection::vec(possible_events(), 1..5), one: Index, other: Index,
    ) {
        let parts = parts_of(&chunks);
        let (one, other) = (1 + one.index(chunks.len()), 1 + other.index(chunks.len() + 1));
        let [mut swapped, mut repeated, mut dropped] = [(); 3].map(|()| parts.clone());
        swapped.swap(one, other);
        repeated.insert(other, parts[one].clone());
        for parts in [swapped, repeated] {
            prop_assert_eq!(read_back(&parts.concat()), (chunks.concat(), false));
        }
        drop((dropped.remove(one), chunks.remove(one - 1)));
        prop_assert_eq!(read_back(&dropped.concat()), (chunks.concat(), true));
    }

    #[test]
    fn a_kill_within_a_commit_is_no_damage(events in possible_events(), uncommitted in 0..2usize) {
        let committed = events.len().saturating_sub(uncommitted);
        let files = Files::new(&chunk::file_header()).with("live", &live_of(&events, committed));
        prop_assert_eq!(files.read(None), (events[..committed].to_vec(), false));
    }

    #[test]
    fn a_seal_shows_any_change_of_a_slot(events in possible_events(), at: Index, flip in 1..=255u8) {
        let mut live = live_of(&events, events.len());
        let files = Files::new(&chunk::file_header()).with("live", &live);
        let seal = Seal::of(&files.path());
        prop_assert_eq!(files.read(seal.as_ref()), (events.clone(), false));
        live[HEADER_BYTES + at.index(SLOT_HEADER_BYTES + encode_all(&events).len())] ^= flip;
        prop_assert_eq!(files.with("live", &live).read(seal.as_ref()), (Vec::new(), true));
    }
}

#[test]
fn without_a_seal_a_changed_time_is_noticed() {
    let events = [wait(10, 5), wait(20, 5), wait(30, 5)];
    let mut live = live_of(&events, 3);
    live[HEADER_BYTES + SLOT_HEADER_BYTES + encode_all(&events[..2]).len() - 1] ^= 2;
    assert_eq!(Files::new(&chunk::file_header()).with("live", &live).read(None), (Vec::new(), true));
}

#[test]
fn a_lost_beginning_costs_no_chunk() {
    let chunks = [vec![wait(10, 5)]];
    let mut file = parts_of(&chunks).concat();
    file[..40].fill(0);
    assert_eq!(read_back(&file), (chunks.concat(), true));
}

#[test]
fn an_event_past_the_last_moment_costs_only_itself() {
    let events = vec![wait(10, 5), wait(1 << 63, 0), wait(20, u64::MAX), wait(30, 5)];
    let files = Files::new(&parts_of(std::slice::from_ref(&events)).concat());
    assert_eq!(files.read(None), (vec![events[0], events[3]], true));
    assert_eq!(ProcessTrace::open(&files.path()).unwrap().last_seen(), Nanos(35));
}

#[test]
fn a_chunk_that_claims_too_much_is_damage() {
    let events = [wait(10, 5)];
    let (label, payload) = (label_of(1, &events), encode_all(&events));
    let large = [&payload[..], &[0; limits::EVENTS_CHUNK_BYTES]].concat();
    for chunk in [packed(Label { count: u32::MAX, ..label }, &payload), packed(label, &large)] {
        let trace =
            ProcessTrace::open(&Files::new(&[chunk::file_header(), chunk.clone()].concat()).path()).unwrap();
        assert_eq!((trace.chunks.len(), trace.damage.bytes), (0, chunk.len() as u64));
    }
}

#[test]
fn a_live_file_of_too_many_threads_is_refused() {
    let files = Files::new(&chunk::file_header());
    let length = HEADER_BYTES + (limits::THREADS + 2) * SLOT_BYTES;
    File::create(files.path().with_extension("live")).unwrap().set_len(length as u64).unwrap();
    assert!(matches!(ProcessTrace::open(&files.path()), Err(Error::Limit(Exceeded::Threads))));
}
