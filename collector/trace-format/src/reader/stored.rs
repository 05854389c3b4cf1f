//! Finds the chunks of an `.events` file, also behind damage.

use super::{Error, read_at};
use crate::chunk::{self, FILE_HEADER_BYTES, HEADER_BYTES, Header};
use crate::{FORMAT_VERSION, limits};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const WINDOW_BYTES: u64 = 16 << 10;

pub enum Found {
    /// With the place of its payload.
    Chunk(Header, u64),
    /// The file ends this many bytes into a chunk, or into its header.
    Torn(Option<Header>, u64),
    /// This many bytes are no chunk.
    Noise(u64),
}

pub struct Scan<'a> {
    file: &'a File,
    at: u64,
    pub length: u64,
}

impl<'a> Scan<'a> {
    pub fn new(file: &'a File) -> Result<Self, Error> {
        let mut scan = Self { file, at: FILE_HEADER_BYTES as u64, length: file.metadata()?.len() };
        let mut header = [0; FILE_HEADER_BYTES];
        let is_whole = read_at(file, &mut header, 0)?;
        let [magic @ .., a, b, c, d] = header;
        match u32::from_le_bytes([a, b, c, d]) * u32::from(is_whole && magic == *chunk::FILE_MAGIC) {
            1..=FORMAT_VERSION => {}
            // A file that has lost its beginning still has a chunk near it.
            0 => {
                let reach = scan.length.min(2 * limits::DEFINITIONS_CHUNK_BYTES as u64);
                scan.next_header(0, reach)?.ok_or(Error::Foreign)?;
                scan.at = 0;
            }
            version => return Err(Error::Version(version)),
        }
        Ok(scan)
    }

    pub fn next(&mut self) -> io::Result<Option<Found>> {
        let (at, mut bytes) = (self.at, [0; HEADER_BYTES]);
        if at >= self.length {
            return Ok(None);
        }
        let (payload_at, rest) = (at + HEADER_BYTES as u64, self.length - at);
        self.at = self.length;
        if payload_at > self.length || !read_at(self.file, &mut bytes, at)? {
            return Ok(Some(Found::Torn(None, rest)));
        }
        let header = Header::parse(&bytes);
        if let Some(header) = header.filter(|header| payload_at + header.stored_bytes as u64 <= self.length) {
            self.at = payload_at + header.stored_bytes as u64;
            return Ok(Some(Found::Chunk(header, payload_at)));
        }
        let next = self.next_header(at + 1, self.length)?;
        self.at = next.unwrap_or(self.length);
        Ok(Some(if header.is_some() && next.is_none() {
            Found::Torn(header, rest)
        } else {
            Found::Noise(self.at - at)
        }))
    }

    /// The place of the first sound header that lies between two places.
    fn next_header(&self, mut at: u64, end: u64) -> io::Result<Option<u64>> {
        let mut window = vec![0; WINDOW_BYTES as usize];
        while end.saturating_sub(at) >= HEADER_BYTES as u64 {
            let window = &mut window[..(end - at).min(WINDOW_BYTES) as usize];
            self.file.read_exact_at(window, at)?;
            let is_sound = |found: &usize| window[*found..].first_chunk().and_then(Header::parse).is_some();
            if let Some(found) = memchr::memmem::find_iter(window, chunk::MAGIC).find(is_sound) {
                return Ok(Some(at + found as u64));
            }
            at += (window.len() + 1 - HEADER_BYTES) as u64;
        }
        Ok(None)
    }
}
