//! The memory in which one chunk grows.

use offscope_trace::chunk::Label;
use offscope_trace::live::{SLOT_BYTES, SLOT_HEADER_BYTES, SLOT_PAYLOAD_BYTES, SlotHeader};

/// A view of a slot for any thread, which sees only what has been committed.
#[derive(Clone, Copy)]
pub struct Slot {
    pub header: &'static SlotHeader,
    payload: *mut u8,
}

// SAFETY: the header is atomic, and the committed part of the payload does not change.
unsafe impl Send for Slot {}

impl Slot {
    /// # Safety
    /// No one begins a new chunk in the slot while the bytes are in use.
    pub unsafe fn committed(&self) -> Option<(Label, &[u8])> {
        let (label, length) = self.header.label()?;
        // SAFETY: the label's length is within the payload, and committed bytes stay as they are.
        Some((label, unsafe { std::slice::from_raw_parts(self.payload, length) }))
    }
}

/// The one right to write to a slot.
pub struct OwnedSlot(Slot);

impl OwnedSlot {
    pub fn new(memory: &'static mut [u8]) -> Self {
        assert!(memory.len() == SLOT_BYTES && memory.as_ptr().cast::<SlotHeader>().is_aligned());
        let (header, payload) = memory.split_at_mut(SLOT_HEADER_BYTES);
        // SAFETY: the bytes are aligned and ours for ever, and any bits make a header.
        Self(Slot { header: unsafe { &*header.as_mut_ptr().cast() }, payload: payload.as_mut_ptr() })
    }

    #[inline(always)]
    pub fn view(&self) -> Slot {
        self.0
    }

    pub fn committed(&self) -> Option<(Label, &[u8])> {
        // SAFETY: only the owner begins a chunk, and does so when it has done with these bytes.
        unsafe { self.0.committed() }
    }

    /// The part of the payload that is not yet committed.
    #[inline(always)]
    pub fn room(&mut self) -> &mut [u8] {
        let used = self.0.header.committed_bytes().min(SLOT_PAYLOAD_BYTES);
        // SAFETY: the range is within the payload, and views never reach past what is committed.
        unsafe { std::slice::from_raw_parts_mut(self.0.payload.add(used), SLOT_PAYLOAD_BYTES - used) }
    }
}
