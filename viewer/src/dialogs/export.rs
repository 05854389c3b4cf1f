//! Writes a part of the run for Perfetto.

use super::{path_field, typed_path};
use crate::job::Job;
use crate::trace::Trace;
use crate::widgets::{awaited, warning, wrapped};
use anyhow::Context;
use egui::Ui;
use offscope_collector::export::{Destination, Export, MOST_SLICES};
use offscope_collector::report::units::{count, counted, duration};
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;
use std::ops::Range;
use std::path::PathBuf;

struct Written {
    path: PathBuf,
    slices: u64,
    warnings: Vec<String>,
}

pub struct Exporter {
    /// The first is the one that the user most likely means.
    parts: Vec<(&'static str, Range<Nanos>)>,
    part: usize,
    text: String,
    is_new: bool,
    job: Option<Job<Written>>,
}

impl Exporter {
    pub fn new(trace: &Trace) -> Self {
        let (view, whole) = (trace.camera.time(), trace.index.time.clone());
        let parts = [
            ("The selected range", trace.focus.range.clone()),
            (
                "The time of the selected slice",
                trace.time_of_pick().map(|time| time.start..time.end.max(time.start + Nanos(1))),
            ),
            ("The part in view", Some(view).filter(|view| view.start > whole.start || view.end < whole.end)),
            ("The whole run", Some(whole)),
        ];
        let parts = parts.into_iter().filter_map(|(name, time)| Some((name, time?))).collect();
        let path = trace.origin.dir.canonicalize().unwrap_or_default().with_file_name("run.pftrace");
        Self { parts, part: 0, text: path.display().to_string(), is_new: true, job: None }
    }

    pub fn is_working(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.outcome().is_none())
    }

    pub fn show(&mut self, ui: &mut Ui, trace: &Trace) {
        ui.set_width(560.0);
        ui.heading("Export to Perfetto");
        let mut is_entered = false;
        ui.add_enabled_ui(!self.is_working(), |ui| {
            for (number, (name, time)) in self.parts.iter().enumerate() {
                ui.radio_value(
                    &mut self.part,
                    number,
                    format!("{name}, {}", duration(time.end - time.start)),
                );
            }
            is_entered = path_field(ui, &mut self.text, &mut self.is_new).0;
        });
        if let Some(written) = self.job.as_ref().and_then(|job| awaited(ui, "Exporting", job)) {
            let Written { path, slices, warnings } = &*written;
            warnings.iter().for_each(|text| warning(ui, text));
            wrapped(
                ui,
                printable(&format!(
                    "Wrote {} to {}. Open it at ui.perfetto.dev.",
                    counted(*slices, "slice"),
                    path.display()
                )),
            );
            if *slices > MOST_SLICES {
                warning(
                    ui,
                    &format!(
                        "Perfetto opens about {} in a browser. A shorter range would fit.",
                        count(MOST_SLICES)
                    ),
                );
            }
        }
        let path = typed_path(&self.text);
        // A file is replaced only by a click on a button that says so.
        let replaces = path.is_file();
        ui.horizontal(|ui| {
            let button = egui::Button::new(if replaces { "Replace the file" } else { "Export" });
            if ui.add_enabled(!self.is_working(), button).clicked() || is_entered && !replaces {
                self.job = Some(start(trace, &self.parts[self.part].1, path));
            }
            ui.button(if self.is_working() { "Cancel" } else { "Close" }).clicked().then(|| ui.close());
        });
    }
}

fn start(trace: &Trace, time: &Range<Nanos>, path: PathBuf) -> Job<Written> {
    let (run, selection) = (trace.run.clone(), trace.selection_of(time));
    trace.crew.start(move |meter| {
        let failed = || format!("cannot write {}", path.display());
        meter.expect(2 * run.bytes());
        let destination = Destination::new(&run, &path).with_context(failed)?;
        let export = Export::survey(&run, &selection, &mut |bytes| meter.advance(bytes))?;
        let (slices, warnings) = (export.slices(), export.warnings.clone());
        export.write(destination.file(), &mut |bytes| meter.advance(bytes)).with_context(failed)?;
        destination.keep().with_context(failed)?;
        Ok(Written { path, slices, warnings })
    })
}
