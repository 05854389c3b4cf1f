//! Writes a run as a Perfetto trace.
//!
//! A `survey` of each process counts what is to come. Then its events become `slices`, which the
//! `timeline` puts in order and in `rows`, `perfetto` puts on `tracks`, and the `sink` compresses.
//! Nothing is kept but what can still overlap. The viewer's [`crate::lanes`] come from the same timeline.

pub(crate) mod arrows;
pub mod compiled;
pub(crate) mod destination;
mod gauge;
pub(crate) mod inside;
pub(crate) mod levels;
mod packets;
mod perfetto;
mod proto;
pub(crate) mod rows;
mod sink;
pub(crate) mod slices;
mod survey;
pub(crate) mod timeline;
mod tracks;

pub use destination::Destination;

use crate::process::Process;
use crate::run::Run;
use crate::selection::{Selection, Sieve};
use crate::symbols::Symbols;
use crate::{Error, ending};
use offscope_trace::units::Nanos;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use survey::{Density, Survey};

/// Perfetto's web interface opens this many slices, and runs out of memory at about 25 million.
pub const MOST_SLICES: u64 = 10_000_000;

/// A counter track has at most twice this many samples.
const GAUGE_STEPS: u64 = 20_000;

/// An export that has been sized up, and not yet written.
pub struct Export<'a> {
    run: &'a Run,
    selection: &'a Selection,
    origin: Nanos,
    density: Density,
    surveys: Vec<(&'a Path, Sieve, Survey)>,
    /// Says which files are damaged or missing.
    pub warnings: Vec<String>,
}

impl<'a> Export<'a> {
    /// This and [`Self::write`] each tell `progress` of all the run's bytes.
    pub fn survey(
        run: &'a Run,
        selection: &'a Selection,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self, Error> {
        let origin = selection.origin(run)?;
        let mut export = Self {
            run,
            selection,
            origin,
            density: Density::default(),
            surveys: Vec::new(),
            warnings: run.warnings.clone(),
        };
        for path in &run.processes {
            let Some(process) = Process::open(run, path)? else {
                export.warnings.push(ending::left_out(path));
                continue;
            };
            if let Some(sieve) = selection.sieve(&process, origin)? {
                let (survey, losses) = Survey::of(&process, &sieve, origin, &mut export.density, progress)?;
                export.warnings.extend(ending::damage(&process, &losses));
                export.surveys.push((path, sieve, survey));
            }
        }
        Ok(export)
    }

    pub fn slices(&self) -> u64 {
        self.density.total()
    }

    /// Where there are too many slices, a range of the run's time that has few enough.
    pub fn range_that_fits(&self) -> Option<Range<Nanos>> {
        (self.slices() > MOST_SLICES)
            .then(|| self.selection.from.unwrap_or_default()..self.density.time_of(MOST_SLICES))
    }

    pub fn write(self, out: impl Write + Send, progress: &mut dyn FnMut(u64)) -> Result<(), Error> {
        let (mut symbols, mut ids) = (Symbols::default(), tracks::Ids::default());
        sink::compress_to(out, |sink| {
            for (path, sieve, survey) in self.surveys {
                let Some(process) = Process::open(self.run, path)? else { continue };
                ids.sequences += 1;
                let packets = packets::Packets::new(sink, ids.sequences, self.origin);
                let canvas =
                    perfetto::Perfetto::new(&process.catalog, survey, &mut symbols, &mut ids, packets);
                let shown = sieve.clip(process.began, process.ended);
                let step = Nanos((shown.end - shown.start).0 / GAUGE_STEPS);
                let mut timeline = timeline::Timeline::new(&process, &sieve, step, canvas);
                let losses = process.scan(&sieve, &mut timeline, progress)?;
                timeline.finish(&losses).0.finish();
            }
            Ok(())
        })
    }
}
