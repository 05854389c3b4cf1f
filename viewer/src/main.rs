//! offscope's desktop viewer.
//!
//! The `app` opens a `trace`, whose index and report come from the collector, each by a `job`. The
//! `timeline` and the `panels` draw it, tied together by one `focus` and one `camera`.

#![forbid(unsafe_code)]

mod app;
mod camera;
mod dialogs;
mod figures;
mod focus;
mod job;
mod keys;
mod palette;
mod panels;
mod stopwatch;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
mod toolbar;
mod trace;
mod widgets;

use anyhow::{Result, anyhow, ensure};
use app::App;
use clap::Parser;
use job::Crew;
use offscope_collector::selection::Selection;
use offscope_trace::text::{argument, printable};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const WINDOW: [f32; 2] = [1500.0, 920.0];

/// Shows an offscope trace in a window.
#[derive(Parser)]
#[command(name = "offscope-viewer", version)]
struct Cli {
    /// A trace folder, for its latest run, or one run inside it. Without one, the window asks
    dir: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// For the benchmark
    #[arg(long, hide = true, requires = "dir")]
    stopwatch: Option<stopwatch::Mode>,
}

fn main() -> ExitCode {
    match show(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("offscope: {}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn show(Cli { dir, selection, stopwatch }: Cli) -> Result<()> {
    let instead = format!(
        "Use `ssh -X`, copy the trace to your own machine, or write a file for Perfetto: offscope export {} -o run.pftrace",
        argument(dir.as_deref().unwrap_or(Path::new("DIR")))
    );
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    ensure!(
        has_display || stopwatch == Some(stopwatch::Mode::Frames),
        "there is no display to open a window on. {instead}"
    );

    // The trace is read while the window is being made.
    let crew = Crew::default();
    let mut app = App::new(crew.clone());
    dir.inspect(|dir| app.open(dir, selection));
    if stopwatch == Some(stopwatch::Mode::Frames) {
        return stopwatch::time_frames(app);
    }
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("offscope")
        .with_inner_size(WINDOW)
        .with_min_inner_size([820.0, 520.0]);
    let window = Window { app, announcer: stopwatch.map(|_| stopwatch::Announcer::default()) };
    let options = eframe::NativeOptions { viewport, ..eframe::NativeOptions::default() };
    let ended = eframe::run_native("offscope", options, Box::new(|_| Ok(Box::new(window))));
    crew.let_finish();
    ended.map_err(|error| anyhow!("cannot open a window ({error}). {instead}"))
}

struct Window {
    app: App,
    announcer: Option<stopwatch::Announcer>,
}

impl eframe::App for Window {
    fn update(&mut self, ctx: &egui::Context, _: &mut eframe::Frame) {
        self.app.show(ctx);
        if let Some(announcer) = &mut self.announcer {
            announcer.look_at(&self.app);
        }
    }
}
