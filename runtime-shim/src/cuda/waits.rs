//! Finds the wait by whose return some device work must have ended, for [`crate::drivers::skew`].

use offscope_trace::units::Nanos;
use std::collections::VecDeque;

const MAX_WAITS: usize = 1 << 15;
/// How many waits after a submission are searched for one that covers it.
const SEARCHED_WAITS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Covers {
    Context(u32),
    /// A context, and the id of a stream, which is unique only there.
    Stream(u32, u32),
    /// The waiting call's own work, by its correlation id.
    Call(u32),
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub thread: u32,
    pub start: Nanos,
    pub end: Nanos,
    pub covers: Covers,
}

/// The latest waits, in the order in which they returned.
#[derive(Default)]
pub struct Waits(VecDeque<Wait>);

impl Waits {
    pub fn add(&mut self, wait: Wait) {
        if self.0.len() == MAX_WAITS {
            self.0.pop_front();
        }
        self.0.push_back(wait);
    }

    /// When the submitting thread first knew that the work, which `covers` describes, was done.
    pub fn first_covering(&self, thread: u32, submitted: Nanos, covers: [Covers; 3]) -> Option<Nanos> {
        let later = self.0.range(self.0.partition_point(|wait| wait.end < submitted)..).take(SEARCHED_WAITS);
        let mut covering = later
            .filter(|wait| wait.thread == thread && wait.start >= submitted && covers.contains(&wait.covers));
        covering.next().map(|wait| wait.end)
    }
}
