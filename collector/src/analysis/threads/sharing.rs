//! Tells from samples whether threads update the same memory.
//!
//! Each sample is compared with other threads' recent ones, back to the fork or barrier before it.
//! That needs no two threads to have run at the same moment, which on a busy machine they may not.
//! A thread's own samples are the control: how often they return to a line or word is how often
//! another thread's would meet them there, if it used the same memory.

use crate::report::inside::Sharing;
use offscope_trace::units::{CallId, Nanos};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub const CACHE_LINE: u64 = 64;
/// Longer than a thread waits for a busy processor, and shorter than a phase of a long kernel.
const WINDOW: Nanos = Nanos(200_000_000);
/// No verdict rests on fewer meetings, seen or expected.
const ENOUGH: f64 = 12.0;

/// Counts of samples.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub samples: u64,
    /// Another thread was sampled lately, in the same launch or variable.
    compared: u64,
    /// It had been on the same word, or else on the same line.
    same_word: u64,
    same_line: u64,
    /// The thread itself had been on the line lately, or in its last sample of an atomic.
    own_line: u64,
    /// And then last on the same word.
    own_word: u64,
}

impl std::ops::AddAssign for Evidence {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.compared += other.compared;
        self.same_word += other.same_word;
        self.same_line += other.same_line;
        self.own_line += other.own_line;
        self.own_word += other.own_word;
    }
}

impl Evidence {
    /// A sample whose address is not known.
    const BLIND: Self =
        Self { samples: 1, compared: 0, same_word: 0, same_line: 0, own_line: 0, own_word: 0 };

    /// The part of these updates on which threads meet.
    pub fn met_share(&self) -> f64 {
        (self.same_word + self.same_line) as f64 / self.compared.max(1) as f64
    }

    /// Whether a sample's cache line has been sampled before.
    pub fn is_familiar(&self) -> bool {
        self.same_word + self.same_line + self.own_line > 0
    }

    /// `is_serial` tells that only the launching threads were seen to work on the kernel.
    pub fn verdict(&self, is_serial: bool) -> Sharing {
        let [samples, compared, same_word, same_line, own_line, own_word] =
            [self.samples, self.compared, self.same_word, self.same_line, self.own_line, self.own_word]
                .map(|count| count as f64);
        let met = same_word + same_line;
        // Were all threads to use the same words, this many would have met on a line, and on a word.
        let (on_line, on_word) = (compared * own_line / samples.max(1.0), met * own_word / own_line.max(1.0));
        if met >= ENOUGH && self.met_share() >= 0.1 {
            match (on_word >= ENOUGH && 4.0 * same_word <= on_word, same_word >= ENOUGH) {
                (true, _) => Sharing::FalselyShared,
                (_, true) => Sharing::Contended,
                _ => Sharing::NotEnoughSamples,
            }
        } else if (on_line >= 2.0 * ENOUGH && 4.0 * met <= on_line)
            || (is_serial && met == 0.0 && samples >= 2.0 * ENOUGH)
        {
            Sharing::Uncontended
        } else if compared >= 10.0 * ENOUGH {
            Sharing::Scattered
        } else {
            Sharing::NotEnoughSamples
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spot {
    Launch(CallId),
    Variable(u64),
    Line(u64),
    Word(u64),
}

/// The last visit, and the last by a thread other than that one's.
#[derive(Default)]
struct Visits([(u32, Nanos); 2]);

#[derive(Default)]
pub struct Meetings {
    spots: FxHashMap<Spot, Visits>,
    /// By thread and line: when it was last there, and on which word.
    own: FxHashMap<(u32, u64), (Nanos, u64)>,
    /// By thread: the word of its last sample of an atomic.
    latest: FxHashMap<u32, u64>,
    next_sweep: Nanos,
}

/// A sample of an atomic.
pub struct Update {
    pub address: u64,
    /// The start of its variable.
    pub variable: Option<u64>,
    pub since: Nanos,
}

impl Meetings {
    /// Samples come in the order of time.
    pub fn add(&mut self, thread: u32, call: CallId, at: Nanos, update: Option<Update>) -> Evidence {
        if at >= self.next_sweep {
            self.spots.retain(|_, visits| visits.0[0].1 >= at - WINDOW);
            self.own.retain(|_, (last, _)| *last >= at - WINDOW);
            self.next_sweep = at + WINDOW;
        }
        let since = update.as_ref().map_or(at, |update| update.since).max(at - WINDOW).max(Nanos(1));
        let mut visit = |spot| {
            let Visits([last, other]) = self.spots.entry(spot).or_default();
            if last.0 != thread {
                *other = *last;
            }
            *last = (thread, at);
            other.1 >= since
        };
        let in_launch = visit(Spot::Launch(call));
        let Some(Update { address, variable, .. }) = update else { return Evidence::BLIND };
        let line = address / CACHE_LINE;
        let in_variable = variable.is_some_and(|start| visit(Spot::Variable(start)));
        let (on_line, on_word) = (visit(Spot::Line(line)), visit(Spot::Word(address)));
        let lately = self.own.insert((thread, line), (at, address)).filter(|(last, _)| *last >= since);
        let previous = self.latest.insert(thread, address).filter(|word| word / CACHE_LINE == line);
        let own = lately.map(|(_, word)| word).or(previous);
        Evidence {
            samples: 1,
            compared: (in_launch || in_variable || on_line).into(),
            same_word: on_word.into(),
            same_line: (on_line && !on_word).into(),
            own_line: own.is_some().into(),
            own_word: (own == Some(address)).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Two threads are sampled in turn, and update the word that `word` makes of the thread's
    /// number, the launch's and a random one.
    fn verdict(noise: &[u64], per_launch: usize, word: impl Fn(u64, u64, u64) -> u64) -> Sharing {
        let (mut meetings, mut evidence) = (Meetings::default(), Evidence::default());
        let moment = |sample: usize| Nanos(500_000 * (sample as u64 + 1));
        for (sample, random) in noise.iter().enumerate() {
            let (thread, launch) = (sample as u64 % 2, sample / per_launch);
            let address = 4096 + 4 * word(thread, launch as u64, *random);
            let update = Update { address, variable: Some(4096), since: moment(launch * per_launch) };
            evidence += meetings.add(thread as u32 + 1, CallId(launch as u64), moment(sample), Some(update));
        }
        evidence.verdict(false)
    }

    fn noise(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u64>> {
        prop::collection::vec(any::<u64>(), length)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn many_samples_tell_each_pattern(noise in noise(1500..2000), per_launch in 100..2000usize) {
            for bins in [1, 16, 256] {
                prop_assert_eq!(verdict(&noise, per_launch, |_, _, random| random % bins), Sharing::Contended);
                prop_assert_eq!(verdict(&noise, per_launch, |thread, _, random| random % bins * 2 + thread), Sharing::FalselyShared);
                prop_assert_eq!(verdict(&noise, per_launch, |thread, _, random| random % bins + 256 * thread), Sharing::Uncontended);
            }
            prop_assert_eq!(verdict(&noise, per_launch, |thread, launch, _| 16 * ((thread + launch) % 2)), Sharing::Uncontended);
            prop_assert_eq!(verdict(&noise, per_launch, |_, _, random| random % (1 << 24)), Sharing::Scattered);
        }

        #[test]
        fn few_samples_give_the_right_verdict_or_none(noise in noise(0..200), per_launch in 1..50usize, bins in 1..300u64) {
            let is_right = |found, right| [right, Sharing::NotEnoughSamples, Sharing::Scattered].contains(&found);
            prop_assert!(is_right(verdict(&noise, per_launch, |_, _, random| random % bins), Sharing::Contended));
            prop_assert!(is_right(verdict(&noise, per_launch, |thread, _, random| random % bins * 2 + thread), Sharing::FalselyShared));
            prop_assert!(is_right(verdict(&noise, per_launch, |thread, _, random| random % bins + 304 * thread), Sharing::Uncontended));
        }
    }
}
