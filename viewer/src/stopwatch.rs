//! What the benchmark asks of the viewer. Each figure is a line of a name and a number.

use crate::app::App;
use crate::focus::Chart;
use anyhow::{Context, Result, bail};
use egui::{Event, Rect, pos2};
use offscope_collector::lanes::Content;
use offscope_trace::units::Nanos;
use std::time::{Duration, Instant};

/// A large screen, filled.
const SCREEN: [f32; 2] = [2560.0, 1440.0];
/// Each zoom is half the last, and is drawn at this many places in the run.
const PLACES: u64 = 7;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// Open a window as usual, and tell when it has the timeline, the findings and the memory map.
    Window,
    /// With no window, tell the same, and then build frames at every zoom.
    Frames,
}

#[derive(Default)]
pub struct Announcer {
    told: usize,
}

impl Announcer {
    /// Returns whether all has been told.
    pub fn look_at(&mut self, app: &App) -> bool {
        let Some(trace) = &app.trace else { return false };
        let has_map = trace.memory.as_ref().is_some_and(|job| job.outcome().is_some());
        let stages =
            [("timeline", true), ("findings", trace.analysis.outcome().is_some()), ("memory_map", has_map)];
        while let Some((stage, true)) = stages.get(self.told) {
            println!("{stage} {}", Nanos::now().0);
            self.told += 1;
        }
        self.told == stages.len()
    }
}

/// A frame is all that the processor does before the graphics driver has it: layout, drawing and tessellation.
pub fn time_frames(mut app: App) -> Result<()> {
    let (ctx, mut announcer) = (egui::Context::default(), Announcer::default());
    let frame = |app: &mut App, x: f32| {
        let input = egui::RawInput {
            screen_rect: Some(Rect::from_min_size(pos2(0.0, 0.0), SCREEN.into())),
            events: vec![Event::PointerMoved(pos2(x, 200.0))],
            ..egui::RawInput::default()
        };
        let began = Instant::now();
        let output = ctx.run(input, |ctx| app.show(ctx));
        std::hint::black_box(ctx.tessellate(output.shapes, output.pixels_per_point));
        began.elapsed()
    };
    while !announcer.look_at(&app) {
        let failure = app.trace.as_ref().and_then(|trace| trace.analysis.outcome()?.err());
        if let Some(failure) = failure.or(app.failure.take()) {
            bail!(failure);
        }
        std::thread::sleep(Duration::from_millis(10));
        frame(&mut app, 0.0);
    }
    let index = app.trace.as_ref().context("the trace is open")?.index.clone();
    println!(
        "tracks {}",
        index.board.tracks.iter().filter(|track| !matches!(track.content, Content::Group)).count()
    );

    let figures = app.trace.as_ref().and_then(|trace| trace.analysis.result());
    println!("events {}", figures.context("the analysis has ended")?.report.events);

    let (mut times, whole) = (Vec::new(), (index.time.end - index.time.start).0);
    for chart in [Chart::Timeline, Chart::Memory] {
        for length in std::iter::successors(Some(whole), |length| Some(length / 2).filter(|half| *half > 250))
        {
            for place in 0..PLACES {
                let trace = app.trace.as_mut().context("the trace stays open")?;
                let start = index.time.start + Nanos((whole - length) / PLACES * place);
                trace.camera.fit(&(start..start + Nanos(length)), 0.0);
                trace.chart = chart;
                trace.timelines[chart as usize].scroll_to_share(place as f32 / PLACES as f32);
                times.push(frame(&mut app, 700.0 + 50.0 * place as f32));
            }
        }
    }
    times.sort_unstable();
    println!("frames {}", times.len());
    for (name, share) in [("median_frame", 0.5), ("worst_frame", 1.0)] {
        println!("{name} {}", times[((times.len() - 1) as f64 * share) as usize].as_nanos());
    }
    Ok(())
}
