//! An open trace: what was read, what is selected, and the ways in which a selection moves.

use crate::camera::Camera;
use crate::figures::Figures;
use crate::focus::{Chart, Focus, Pick, Subject, Topic};
use crate::job::{Crew, Job, Latest};
use crate::panels::{Panels, Tab};
use crate::timeline::Timeline;
use crate::widgets::awaited;
use offscope_collector::analysis::analyse;
use offscope_collector::lanes::{Board, Index, Label, Matches, memory_map};
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use offscope_collector::symbols::Place;
use offscope_trace::units::Nanos;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// A click on a finding shows this many of its events.
const EXAMPLES: usize = 3;

/// Where a trace comes from.
#[derive(Clone)]
pub struct Origin {
    pub dir: PathBuf,
    pub selection: Selection,
}

/// A trace that is being read. It can be shown once it has its index.
pub struct Reading {
    pub origin: Origin,
    pub index: Job<(Arc<Run>, Arc<Index>)>,
    analysis: Job<Figures>,
}

impl Reading {
    pub fn start(crew: &Crew, origin: Origin) -> Self {
        let [for_index, for_analysis] = [origin.clone(), origin.clone()];
        let index = crew.start(move |meter| {
            let run = Run::open(&for_index.dir)?;
            meter.expect(run.bytes());
            let index = Index::of(&run, &for_index.selection, &mut |bytes| meter.advance(bytes))?;
            Ok((Arc::new(run), Arc::new(index)))
        });
        let analysis = crew.start(move |meter| {
            meter.give_way();
            let run = Run::open(&for_analysis.dir)?;
            meter.expect(run.bytes());
            Ok(Figures::of(analyse(&run, &for_analysis.selection, &mut |bytes| meter.advance(bytes))?))
        });
        Self { origin, index, analysis }
    }
}

pub struct Trace {
    pub crew: Crew,
    pub origin: Origin,
    pub run: Arc<Run>,
    pub index: Arc<Index>,
    pub analysis: Job<Figures>,
    /// It starts when the analysis has ended.
    pub memory: Option<Job<Board>>,
    pub camera: Camera,
    pub focus: Focus,
    pub chart: Chart,
    /// By chart.
    pub timelines: [Timeline; 2],
    pub panels: Panels,
    pub search: String,
    range_figures: Latest<Range<Nanos>, Figures>,
    matches: Latest<(Topic, Chart), Matches>,
}

impl Trace {
    pub fn new(crew: &Crew, reading: Reading, run: Arc<Run>, index: Arc<Index>) -> Self {
        Self {
            crew: crew.clone(),
            origin: reading.origin,
            analysis: reading.analysis,
            memory: None,
            camera: Camera::new(&index.time),
            focus: Focus::default(),
            chart: Chart::default(),
            timelines: Default::default(),
            panels: Panels::default(),
            search: String::new(),
            range_figures: Latest::default(),
            matches: Latest::default(),
            run,
            index,
        }
    }

    /// Takes over the user's place in an earlier reading of the same run.
    pub fn continue_from(&mut self, earlier: &mut Self) {
        std::mem::swap(&mut self.camera, &mut earlier.camera);
        self.camera.set_whole(&self.index.time);
        self.focus = Focus { pick: None, subject: None, ..std::mem::take(&mut earlier.focus) };
        self.timelines = std::mem::take(&mut earlier.timelines).map(Timeline::for_another_reading);
        (self.chart, self.panels) = (earlier.chart, earlier.panels.for_another_reading());
        self.search = std::mem::take(&mut earlier.search);
        self.search_for_text();
    }

    pub fn map_memory_when_analysed(&mut self) {
        // A search that began before the map was there has not been through it.
        if matches!(self.focus.topic(), Some(Topic::Search(_)))
            && self.focus.choice(Chart::Memory).is_none()
            && self.board(Chart::Memory).is_some()
        {
            self.search_for_text();
        }
        if let Some(figures) = self.analysis.result().filter(|_| self.memory.is_none()) {
            let (run, selection) = (self.run.clone(), self.origin.selection.clone());
            self.memory = Some(self.crew.start(move |meter| {
                meter.give_way();
                meter.expect(run.bytes());
                Ok(memory_map(&run, &selection, &figures.report, &mut |bytes| meter.advance(bytes))?)
            }));
        }
    }

    pub fn board(&self, chart: Chart) -> Option<Arc<Board>> {
        match chart {
            Chart::Timeline => Some(self.index.board.clone()),
            Chart::Memory => self.memory.as_ref()?.result(),
        }
    }

    /// The command's filters, narrowed to a time.
    pub fn selection_of(&self, time: &Range<Nanos>) -> Selection {
        let whole = &self.origin.selection;
        let to = if time.end < self.index.time.end { Some(time.end) } else { whole.to };
        Selection { from: Some(time.start), to, ..whole.clone() }
    }

    /// Those of the selected range, or else of the whole run. Until they are there, progress is shown.
    pub fn figures(&mut self, ui: &mut egui::Ui) -> Option<Arc<Figures>> {
        let Some(range) = self.focus.range.clone() else {
            return awaited(ui, "Analysing", &self.analysis);
        };
        let (run, selection) = (self.run.clone(), self.selection_of(&range));
        let job = self.range_figures.ask(range, || {
            self.crew.start(move |meter| {
                meter.expect(run.bytes());
                Ok(Figures::of(analyse(&run, &selection, &mut |bytes| meter.advance(bytes))?))
            })
        });
        awaited(ui, "Analysing the range", job)
    }

    /// The chart on which the subject's slices are counted and stepped through.
    fn chart_of_subject(&self) -> Chart {
        let is_on_map = self.focus.choice(Chart::Memory).is_some_and(|choice| !choice.is_empty());
        match self.focus.topic() {
            Some(Topic::Finding(_)) if is_on_map => Chart::Memory,
            Some(Topic::Search(_) | Topic::Named(..)) => self.chart,
            _ => Chart::Timeline,
        }
    }

    /// The subject's slices, in all of the run.
    pub fn matches(&mut self) -> Option<Arc<Matches>> {
        let (topic, chart) = (self.focus.topic()?.clone(), self.chart_of_subject());
        let (board, choice) = (self.board(chart)?, self.focus.choice(chart)?.clone());
        let start = || self.crew.start(move |meter| Ok(board.matches(&choice, &|| meter.advance(0))));
        self.matches.ask((topic, chart), start).result()
    }

    /// Makes the slices with the wanted labels stand out, on both charts.
    pub fn set_subject(&mut self, topic: Topic, wanted: impl Fn(Chart, &Label) -> bool) {
        if !matches!(topic, Topic::Search(_)) {
            self.search.clear();
        }
        let choices = [Chart::Timeline, Chart::Memory]
            .map(|chart| Some(Arc::new(self.board(chart)?.choose(|label| wanted(chart, label)))));
        (self.focus.subject, self.focus.pick) = (Some(Subject { topic, choices }), None);
    }

    pub fn search_for_text(&mut self) {
        match self.search.trim().to_lowercase() {
            text if text.is_empty() => {
                drop(self.focus.subject.take_if(|subject| matches!(subject.topic, Topic::Search(_))))
            }
            text => self.set_subject(Topic::Search(text.clone()), |_, label| label.mentions(&text)),
        }
    }

    pub fn show_source_of(&mut self, place: &Place) {
        if let Some(line) = place.file.clone().zip(place.line) {
            self.focus.line = Some(line);
        }
    }

    /// Selects a finding, and goes to its first events and to its line.
    pub fn show_finding(&mut self, number: usize) {
        let Some(analysis) = self.analysis.result() else { return };
        let finding = &analysis.report.findings[number];
        let memory = self.board(Chart::Memory).unwrap_or_default();
        let wasted: Vec<_> = memory.labels.iter().filter(|label| label.finding == Some(number)).collect();
        self.set_subject(Topic::Finding(number), |chart, label| match chart {
            _ if wasted.is_empty() => label.is_of_finding(finding),
            Chart::Memory => label.finding == Some(number),
            Chart::Timeline => wasted.iter().any(|wasted| wasted.is_alike(label)),
        });
        // One about the run as a whole has no slices, and nothing should fade for it.
        if let Some(Subject { choices, .. }) = &mut self.focus.subject
            && choices.iter().flatten().all(|choice| choice.is_empty())
        {
            *choices = [None, None];
        }
        self.show_source_of(&finding.place);
        self.panels.tab = Tab::Source;

        let chart = self.chart_of_subject();
        let Some((board, choice)) = self.board(chart).zip(self.focus.choice(chart).cloned()) else { return };
        let after = |id: &_| board.find(&choice, (board.slice(*id).start, Some(*id)), true);
        let first: Vec<_> = std::iter::successors(board.find(&choice, (Nanos(0), None), true), after)
            .take(EXAMPLES)
            .collect();
        if let [slice, ..] = first[..] {
            let (start, length) = (board.slice(slice).start, board.slice(slice).duration());
            // The later ones are left out where they would make the first too small to see.
            let ends = first.iter().map(|id| board.slice(*id).end);
            let end =
                ends.filter(|end| length.0 == 0 || (*end - start).0 / 200 <= length.0).max().unwrap_or(start);
            self.camera.fit(&(start..end), 0.3);
            let pick = self.on_shown_chart(Pick { chart, slice });
            self.chart = pick.chart;
            self.timelines[pick.chart as usize].reveal(pick.slice);
        }
    }

    /// The same event on a chart, if that has it.
    pub fn on_chart(&self, pick: Pick, chart: Chart) -> Option<Pick> {
        if pick.chart == chart {
            return Some(pick);
        }
        let own = self.board(pick.chart)?;
        Some(Pick { chart, slice: self.board(chart)?.twin(&own, &own.slice(pick.slice))? })
    }

    fn on_shown_chart(&self, pick: Pick) -> Pick {
        self.on_chart(pick, self.chart).unwrap_or(pick)
    }

    pub fn pick(&mut self, pick: Pick) {
        self.focus.pick = Some(pick);
        self.board(pick.chart).inspect(|board| self.show_source_of(board.label(pick.slice).place()));
    }

    /// Picks a slice, and brings it into sight.
    pub fn go_to(&mut self, pick: Pick) {
        let pick = self.on_shown_chart(pick);
        self.pick(pick);
        self.chart = pick.chart;
        self.timelines[pick.chart as usize].reveal(pick.slice);
        self.time_of_pick().inspect(|time| self.camera.reveal(time));
    }

    pub fn time_of_pick(&self) -> Option<Range<Nanos>> {
        let pick = self.focus.pick?;
        let slice = self.board(pick.chart)?.slice(pick.slice);
        Some(slice.start..slice.end)
    }

    pub fn go_to_neighbour(&mut self, step: i32) -> Option<()> {
        let pick = self.focus.pick?;
        self.go_to(Pick { slice: self.board(pick.chart)?.neighbour(pick.slice, step)?, ..pick });
        Some(())
    }

    /// From a launch to its work, on to its further work, or back. A construct stands for its launch.
    pub fn follow_arrow(&mut self, is_forward: bool) -> Option<()> {
        let pick = self.on_chart(self.focus.pick?, Chart::Timeline)?;
        let (board, from) = (self.index.board.clone(), pick.slice);
        let slice = match (board.cause(from), is_forward) {
            (Some(cause), false) => cause,
            (Some(cause), true) => board.arrows(cause).skip_while(|work| *work != from).nth(1)?,
            (None, false) => return None,
            (None, true) => {
                [from].into_iter().chain(board.parts(from)).find_map(|launch| board.arrows(launch).next())?
            }
        };
        self.go_to(Pick { slice, ..pick });
        Some(())
    }

    /// To the subject's next or previous slice, going round at the ends.
    pub fn go_to_match(&mut self, is_forward: bool) -> Option<()> {
        let chart = self.chart_of_subject();
        let (board, choice) = (self.board(chart)?, self.focus.choice(chart)?.clone());
        let pick = self.focus.pick.and_then(|pick| self.on_chart(pick, chart));
        let from = pick.map_or((self.camera.time().start, None), |pick| {
            (board.slice(pick.slice).start, Some(pick.slice))
        });
        let round = (Nanos(if is_forward { 0 } else { u64::MAX }), None);
        let slice = [from, round].into_iter().find_map(|from| board.find(&choice, from, is_forward))?;
        self.go_to(Pick { chart, slice });
        Some(())
    }

    /// Zooms to the slice, the range or the subject, whichever is selected, and else to the whole run.
    pub fn fit(&mut self) {
        let of_subject =
            self.matches().and_then(|found| Some(found.spread.first()?.start..found.spread.last()?.end));
        match self.time_of_pick().or(self.focus.range.clone()).or(of_subject) {
            Some(time) => self.camera.fit(&time, 0.1),
            None => self.camera.reset(),
        }
    }

    pub fn deselect(&mut self) {
        (self.focus.pick, self.focus.range, self.focus.subject) = (None, None, None);
        self.search.clear();
    }
}
