//! Pairs each device event with the submission that caused it.

use offscope_trace::event::Expects;
use offscope_trace::units::CallId;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A slice's part in an arrow.
#[derive(Clone, Copy)]
pub enum Flow {
    None,
    Leaves(CallId, Expects),
    Arrives(CallId, Expects),
    /// A launch whose kernel is the very next slice.
    ToNext,
    FromLast,
}

/// For each call, the arrows that have left and not yet arrived. `T` yields the arrows of one submission.
pub struct Arrows<T>(FxHashMap<CallId, VecDeque<(Expects, T)>>);

impl<T> Default for Arrows<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Iterator> Arrows<T> {
    pub fn send(&mut self, call: CallId, expects: Expects, arrows: T) {
        if !is_spent(&arrows) {
            self.0.entry(call).or_insert_with(|| VecDeque::with_capacity(1)).push_back((expects, arrows));
        }
    }

    pub fn receive(&mut self, call: CallId, answers: Expects) -> Option<T::Item> {
        let waiting = self.0.get_mut(&call)?;
        let at = waiting.iter().position(|(expects, _)| *expects == answers).unwrap_or(0);
        let arrow = waiting[at].1.next();
        if is_spent(&waiting[at].1) && waiting.remove(at).is_some() && waiting.is_empty() {
            self.0.remove(&call);
        }
        arrow
    }
}

fn is_spent(arrows: &impl Iterator) -> bool {
    arrows.size_hint().1 == Some(0)
}
