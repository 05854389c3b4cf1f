//! Deflates blocks of packets and writes them, on a thread of its own.

use super::proto::{PACKET, field};
use crate::Error;
use flate2::{Compression, write::ZlibEncoder};
use prost::encoding::bytes;
use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};

/// Perfetto takes compressed packets of up to 512 KB.
const BLOCK_BYTES: usize = 256 << 10;

pub struct Sink {
    /// Whole packets, each as a field of a `Trace`.
    pub block: Vec<u8>,
    blocks: SyncSender<Vec<u8>>,
}

impl Sink {
    /// To be called between packets.
    #[inline]
    pub fn send_if_full(&mut self) {
        if self.block.len() >= BLOCK_BYTES {
            self.send();
        }
    }

    fn send(&mut self) {
        // Where the writer has failed, its error is told at the end.
        let _ = self.blocks.send(std::mem::replace(&mut self.block, Vec::with_capacity(2 * BLOCK_BYTES)));
    }
}

pub fn compress_to(
    mut out: impl Write + Send,
    fill: impl FnOnce(&mut Sink) -> Result<(), Error>,
) -> Result<(), Error> {
    let (blocks, received) = sync_channel::<Vec<u8>>(8);
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || -> io::Result<()> {
            for block in received {
                let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
                deflater.write_all(&block)?;
                let (mut packet, mut trace) = (Vec::new(), Vec::new());
                bytes::encode(field::COMPRESSED_PACKETS, &deflater.finish()?, &mut packet);
                bytes::encode(PACKET, &packet, &mut trace);
                out.write_all(&trace)?;
            }
            out.flush()
        });
        let mut sink = Sink { block: Vec::new(), blocks };
        let filled = fill(&mut sink);
        sink.send();
        drop(sink);
        writer.join().expect("the writer does not panic").map_err(Error::Write).and(filled)
    })
}
