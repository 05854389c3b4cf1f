//! A progress bar on a terminal's standard error, for work that turns out to be long.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(500);

pub struct Progress {
    task: &'static str,
    total: u64,
    done: u64,
    began: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(task: &'static str, total: u64) -> Self {
        Self { task, total, done: 0, began: Instant::now(), bar: None }
    }

    pub fn advance(&mut self, amount: u64) {
        self.done += amount;
        if self.began.elapsed() > PATIENCE {
            let bar = self.bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")
                    .expect("the template is sound");
                ProgressBar::new(self.total)
                    .with_style(style)
                    .with_message(self.task)
                    .with_finish(ProgressFinish::AndClear)
            });
            bar.set_position(self.done);
        }
    }
}
