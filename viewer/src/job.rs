//! Work on other threads, so that the window never waits. A job that is dropped stops.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub struct Crew {
    window: Arc<OnceLock<egui::Context>>,
    at_work: Arc<AtomicUsize>,
}

impl Crew {
    /// Has the window redrawn whenever a job ends.
    pub fn report_to(&self, ctx: &egui::Context) {
        self.window.get_or_init(|| ctx.clone());
    }

    pub fn is_busy(&self) -> bool {
        self.at_work.load(Ordering::SeqCst) > 0
    }

    /// Gives jobs that were dropped a moment to remove their files.
    pub fn let_finish(&self) {
        let began = Instant::now();
        while self.is_busy() && began.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn start<T: Send + Sync + 'static>(
        &self,
        work: impl FnOnce(&Meter) -> anyhow::Result<T> + Send + 'static,
    ) -> Job<T> {
        let job = Job { meter: Arc::default(), outcome: Arc::default() };
        let (crew, meter, outcome) = (self.clone(), job.meter.clone(), job.outcome.clone());
        self.at_work.fetch_add(1, Ordering::SeqCst);
        std::thread::spawn(move || {
            let _ = outcome.set(match catch_unwind(AssertUnwindSafe(|| work(&meter))) {
                Ok(result) => result.map(Arc::new).map_err(|error| format!("{error:#}")),
                Err(_) => {
                    Err("offscope met a fault of its own, which it has told of on standard error".into())
                }
            });
            crew.at_work.fetch_sub(1, Ordering::SeqCst);
            crew.window.get().inspect(|ctx| ctx.request_repaint());
        });
        job
    }
}

/// A job's side of its progress bar.
#[derive(Default)]
pub struct Meter {
    done: AtomicU64,
    total: AtomicU64,
    is_dropped: AtomicBool,
}

impl Meter {
    pub fn expect(&self, total: u64) {
        self.total.store(total, Ordering::Relaxed);
    }

    /// Lets the window and the other jobs go first. On Linux this holds for the thread, and for those it starts.
    pub fn give_way(&self) {
        let _ = rustix::process::nice(5);
    }

    /// Unwinds, with no message, out of work that is no longer wanted.
    pub fn advance(&self, amount: u64) {
        self.done.fetch_add(amount, Ordering::Relaxed);
        if self.is_dropped.load(Ordering::Relaxed) {
            resume_unwind(Box::new(()));
        }
    }
}

pub struct Job<T> {
    meter: Arc<Meter>,
    outcome: Arc<OnceLock<Result<Arc<T>, String>>>,
}

impl<T> Job<T> {
    pub fn outcome(&self) -> Option<Result<Arc<T>, String>> {
        self.outcome.get().cloned()
    }

    pub fn result(&self) -> Option<Arc<T>> {
        self.outcome()?.ok()
    }

    pub fn share_done(&self) -> f32 {
        let [done, total] =
            [&self.meter.done, &self.meter.total].map(|amount| amount.load(Ordering::Relaxed));
        (done as f32 / total.max(1) as f32).min(1.0)
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.meter.is_dropped.store(true, Ordering::Relaxed);
    }
}

/// The job for the question last asked.
pub struct Latest<Q, T>(Option<(Q, Job<T>)>);

impl<Q, T> Default for Latest<Q, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<Q: PartialEq, T> Latest<Q, T> {
    pub fn ask(&mut self, question: Q, start: impl FnOnce() -> Job<T>) -> &Job<T> {
        self.0.take_if(|(asked, _)| *asked != question);
        &self.0.get_or_insert_with(|| (question, start())).1
    }
}
