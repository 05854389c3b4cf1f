//! A trace that is well-formed, whatever it says. Small numbers make its events refer to each other,
//! and extreme ones strain the sums.

use super::commands;
use offscope_trace::chunk::{self, Content, Label};
use offscope_trace::codec::{Encoder, MAX_EVENT_BYTES};
use offscope_trace::definition::Definition;
use offscope_trace::event::{Event, Kind};
use offscope_trace::shape;
use offscope_trace::units::{CallId, Digest, Nanos};
use serde_json::{Value, json};

const BEGAN: u64 = 1 << 40;
const EXTREMES: [u64; 8] =
    [u64::MAX, 1 << 63, i64::MAX as u64, 1 << 62, 1 << 48, 1 << 32, u32::MAX as u64, 1 << 31];
const DEVICES: [u16; 4] = [1024, 0, 2048, 3073];
const TEXTS: [&str; 16] = [
    "k",
    "a[0:n]",
    "target",
    "target update",
    "target enter data",
    "cuMemcpyHtoD",
    "clEnqueueWriteBuffer",
    "",
    "=k\x1b[2J\u{9b}\u{202e}\"\n\t`é",
    "__omp_offloading_1_2_k_l0",
    "k.f90",
    "task-clock",
    "cycles",
    "instructions",
    "dram__bytes_read.sum",
    "sm_90",
];

/// Gives zeros when it has run out.
struct Dice<'a>(&'a [u8]);

impl Dice<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn below(&mut self, end: u8) -> u64 {
        (self.byte() % end).into()
    }

    fn number(&mut self) -> u64 {
        match self.byte() {
            small @ ..128 => u64::from(small % 8) * 8,
            middle @ ..232 => 1 << (middle % 32),
            extreme => EXTREMES[usize::from(extreme % 8)] - u64::from(extreme % 3),
        }
    }

    fn word(&mut self) -> u32 {
        self.number().min(u32::MAX.into()) as u32
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[usize::from(self.byte()) % items.len()]
    }

    fn definition(&mut self) -> Value {
        let (id, text, device) = (self.below(4), self.pick(&TEXTS), self.pick(&DEVICES));
        match self.byte() % 12 {
            0..3 => json!({"name": [id, text]}),
            3 | 4 => json!({"site": [id, {
                "api": text,
                "source": (self.byte() < 200).then(|| json!({
                    "file": self.pick(&TEXTS), "function": self.pick(&TEXTS), "line": self.word(), "column": 1,
                })),
                "frames": [{"module": 1, "address": self.number(), "at_call": true}],
            }]}),
            5 => json!({"device": [device, {"name": text, "limits": {
                "multiprocessors": self.word(), "warp_size": self.word(), "threads": self.word(), "blocks": self.word(),
                "registers": self.word(), "shared_bytes": self.word(), "reserved_shared_bytes": self.word(),
            }}]}),
            6 => json!({"same_device": [device, self.pick(&DEVICES)]}),
            7 => json!({"range": [id, self.below(4), text]}),
            8 => json!({"named_after": [id, self.below(4)]}),
            9 => json!({"compiled": [id, {
                "arch": self.pick(&["sm_90", "gfx90a", "gfx1100", text]), "mode": self.pick(&["generic", "spmd"]),
                "max_threads": self.word(), "registers": self.word(), "scalar_registers": self.word(),
                "warp_size": self.word(), "shared_bytes": self.number(), "stack_bytes": self.number(),
                "spills": {"stored_bytes": self.number(), "loaded_bytes": self.number(), "vector_registers": self.word()},
                "reduction": {"data_bytes": self.number(), "buffer_bytes": self.number()},
                "atomics": vec![json!({
                    "file": text, "line": 1, "space": "shared", "op": "cas", "bits": 64, "floating": true, "order": "seq_cst",
                    "scope": "system", "retry_loop": true, "result_used": false, "count": self.word(),
                }); 2],
            }]}),
            10 => {
                json!({"notice": {"text": text, "unseen": self.pick(&["nothing", "migrations", "transfers"])}})
            }
            _ => json!({"module": [1, {"path": text}]}),
        }
    }

    fn event(&mut self, now: &mut u64) -> Option<Event> {
        let kind = self.pick(&[1, 2, 3, 3, 4, 5, 5, 5, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 20]);
        let [flags, ids] = [self.byte(), self.byte()].map(u64::from);
        let device = u64::from(DEVICES[ids as usize >> 6]);
        let head = kind | flags & 0x80 | (flags & 0x33) << 8 | device << 16 | (flags >> 2 & 3) << 32;
        let [mut a, b, c, mut d] = [(); 4].map(|()| self.number());
        match kind {
            5 | 7 | 12 => {
                d = self.below(255)
                    | self.below(255) << 8
                    | self.below(6) << 16
                    | self.below(3) << 24
                    | 1024 << 32
            }
            11 | 20 => a = self.below(4),
            16 => a = self.below(4) | self.below(10) << 32 | self.below(255) << 40,
            17 | 18 => a = self.below(4) | u64::from(self.word()) << 32,
            _ => {}
        }
        let mut event = shape::event(&[head, ids & 3 | (ids >> 2 & 3) << 32, a, b, c, d])?;
        *now =
            if flags & 0x40 == 0 { now.wrapping_add(self.number()) } else { now.wrapping_sub(self.number()) };
        (event.start, event.duration) = (Nanos(*now), Nanos(self.number()));
        event.call = CallId(if ids >> 4 & 3 == 3 { self.number() } else { ids >> 4 & 3 });
        if let Kind::Transfer(transfer) = &mut event.kind
            && transfer.digest != Digest::NONE
        {
            transfer.digest = Digest::new(self.below(4));
        }
        Some(event)
    }

    fn process(&mut self, pid: u32) -> Vec<u8> {
        let (mut file, mut id, mut now) = (chunk::file_header(), 0, BEGAN);
        let mut append = |content, count: usize, (earliest, latest), payload: &[u8]| {
            id += 1;
            let (header, stored) =
                chunk::pack(&Label { content, id, count: count as u32, earliest, latest }, payload);
            file.extend(header.iter().chain(&*stored));
        };
        let flags = self.byte();
        let mut definitions = vec![json!({"process": {
            "pid": pid, "host": self.pick(&TEXTS), "program": self.pick(&TEXTS), "event_cost": self.number(),
            "rank": (flags & 1 != 0).then(|| self.word()), "job": {"ranks": (flags & 2 != 0).then(|| self.pick(&[0, 3, u32::MAX]))},
            "started": if flags & 4 == 0 { BEGAN } else { self.number() },
        }})];
        definitions.extend(DEVICES.map(|id| json!({"device": [id, {"name": "host plugin"}]})));
        definitions.extend((1..4).map(|id| json!({"name": [id, TEXTS[id - 1]]})));
        definitions.extend([json!("sampled"), json!("phases")].into_iter().take(usize::from(flags >> 3 & 3)));
        for _ in 0..self.below(16) {
            definitions.push(self.definition());
        }
        for _ in 0..=self.below(8) {
            let (mut encoder, mut payload, mut count) = (Encoder::default(), Vec::new(), 0);
            let mut span = (Nanos(u64::MAX), Nanos(0));
            for _ in 0..self.below(64) {
                let Some(mut event) = self.event(&mut now) else { continue };
                // Some findings need work that repeats.
                for _ in 0..self.pick(&[1, 1, 1, 1, 1, 2, 3, 20]) {
                    let mut room = [0; MAX_EVENT_BYTES];
                    let used = encoder.encode(&event, &mut room);
                    payload.extend(&room[..used]);
                    (count, span) = (count + 1, (span.0.min(event.start), span.1.max(event.end())));
                    event.start += Nanos(event.duration.0.min(1 << 32));
                }
            }
            append(Content::Events, count, span, &payload);
        }
        if flags < 0xe0 {
            let lost = if flags & 0x20 == 0 { 0 } else { self.number() };
            definitions.push(json!({"end": {"at": now, "status": 0, "lost_events": lost}}));
        }
        let line = |value: &Value| serde_json::from_value::<Definition>(value.clone()).unwrap().to_line();
        let lines: Vec<_> = definitions.iter().flat_map(line).collect();
        append(Content::Definitions, definitions.len(), (Nanos(0), Nanos(0)), &lines);
        file
    }
}

/// The first byte picks the command.
pub fn events(input: &[u8]) {
    let (dir, mut dice) = (tempfile::tempdir().unwrap(), Dice(input));
    let choice = dice.byte();
    for pid in 1..=1 + u32::from(choice >> 6) % 3 {
        std::fs::write(dir.path().join(format!("node-{pid}-1-0.events")), dice.process(pid)).unwrap();
    }
    commands::read(dir.path(), choice);
}
