//! Damaged images give an answer or an error, with memory in step with their size.

use super::samples::*;
use offscope_collector::images::{self, Tools};
use offscope_collector::report::compiled::render;
use offscope_device_code::Image;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;

const BYTES_PER_BYTE: usize = 100;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (now, most) = HELD.get();
    HELD.set((now + bytes, most.max(now + bytes)));
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[derive(Clone, Debug)]
enum Change {
    Byte(u8),
    /// Sizes, counts and offsets go wrong at their extremes.
    Number(u64, usize),
    /// Keeps the content plausible: another entry of a table, or another statement.
    Copy(Index, usize),
    Cut,
}

fn changes() -> impl Strategy<Value = Vec<(Index, u8, Change)>> {
    let extreme = prop::sample::select(vec![
        0,
        1,
        0x7fff_ffff,
        u32::MAX.into(),
        1 << 32,
        i64::MAX as u64,
        1 << 63,
        u64::MAX,
    ]);
    let change = prop_oneof![
        8 => any::<u8>().prop_map(Change::Byte),
        8 => (extreme, 1..=3usize).prop_map(|(number, width)| Change::Number(number, 1 << width)),
        8 => (any::<Index>(), 1..80usize).prop_map(|(from, length)| Change::Copy(from, length)),
        1 => Just(Change::Cut),
    ];
    prop::collection::vec((any::<Index>(), 0..4u8, change), 1..8)
}

fn apply(bytes: &mut Vec<u8>, (at, part, change): (Index, u8, Change)) {
    // An ELF file has its tables at its two ends.
    let end = bytes.len().div_ceil(8);
    let at = match part {
        0 => at.index(end),
        1 => bytes.len() - 1 - at.index(end),
        _ => at.index(bytes.len()),
    };
    let (at, new) = match change {
        Change::Byte(byte) => (at, vec![byte]),
        Change::Number(number, width) => (at / width * width, number.to_le_bytes()[..width].to_vec()),
        Change::Copy(from, length) => {
            (at / 4 * 4, bytes[from.index(bytes.len()) / 4 * 4..].iter().copied().take(length).collect())
        }
        Change::Cut => return bytes.truncate(at + 1),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(old, new)| *old = new);
}

/// `PROPTEST_CASES` asks for more.
fn mutate(file: &Path, cases: u32) {
    let whole = std::fs::read(file).unwrap();
    let changed = tempfile::NamedTempFile::new().unwrap();
    let show = |file: &Path| images::inspect(file, &Tools::default()).map(|found| render(&found));
    assert!(show(file).is_ok());
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let check = |changes: Vec<_>| {
        let mut bytes = whole.clone();
        changes.into_iter().for_each(|change| apply(&mut bytes, change));
        std::fs::write(&changed, &bytes).unwrap();
        HELD.set((0, 0));
        drop(show(changed.path()));
        // As the shim reads it.
        drop(Image::parse(&bytes).and_then(Image::skim));
        let most = HELD.get().1 as usize;
        prop_assert!(most <= BYTES_PER_BYTE * bytes.len() + 4096, "{most} bytes for {}", bytes.len());
        Ok(())
    };
    TestRunner::new(config).run(&changes(), check).unwrap();
}

#[test]
fn cubins() {
    mutate(&CUBIN.path, 400);
    mutate(&offloaded(&FOR_NVIDIA.path), 200);
}

#[test]
fn code_objects() {
    mutate(&offloaded(&FOR_AMD.path), 400);
}

#[test]
fn programs() {
    mutate(&FOR_HOST.path, 200);
    mutate(&FROM_GCC.path, 10);
}

#[test]
fn ptx() {
    mutate(&PTX, 200);
}

#[test]
fn spirv() {
    mutate(&SPIRV, 600);
}
