//! A run's files, byte for byte.

use super::{commands, parts};
use offscope_trace::chunk::{HEADER_BYTES, MAGIC};
use offscope_trace::live;
use offscope_trace::xxh3_64;
use std::fs;

/// A byte that picks the command, and then in parts: the `.events` file, the outcome, the live file's
/// header, and its slots. Unless the byte's top bit is set, the chunks get right checksums.
pub fn files(input: &[u8]) {
    let Some((&choice, input)) = input.split_first() else { return };
    let (dir, parts) = (tempfile::tempdir().unwrap(), parts(input));
    let mut events = parts[0].to_vec();
    if choice < 0x80 {
        mend_checksums(&mut events);
    }
    fs::write(dir.path().join("node-1-1-0.events"), events).unwrap();
    if let Some(outcome) = parts.get(1) {
        fs::write(dir.path().join("rank-0.json"), outcome).unwrap();
    }
    let mut file = Vec::new();
    for (slots, part) in parts.iter().skip(2).take(8).enumerate() {
        file.extend(*part);
        file.resize(live::HEADER_BYTES + slots * live::SLOT_BYTES, 0);
    }
    if !file.is_empty() {
        fs::write(dir.path().join("node-1-1-0.live"), file).unwrap();
    }
    commands::read(dir.path(), choice);
}

fn mend_checksums(file: &mut [u8]) {
    for at in memchr::memmem::find_iter(file, MAGIC).collect::<Vec<_>>() {
        let Some((header, rest)) = file[at..].split_first_chunk_mut::<HEADER_BYTES>() else { return };
        let stored = u32::from_le_bytes(header[20..24].try_into().unwrap()) as usize;
        header[40..48].copy_from_slice(&xxh3_64(rest.get(..stored).unwrap_or_default()).to_le_bytes());
        let own = xxh3_64(&header[..48]);
        header[48..].copy_from_slice(&own.to_le_bytes());
    }
}
