//! The one selection that all views share.

use offscope_collector::lanes::{Choice, SliceId};
use offscope_collector::report::{Kernel, Transfer};
use offscope_collector::symbols::Place;
use offscope_trace::units::Nanos;
use std::ops::Range;
use std::sync::Arc;

/// The boards that are drawn against time.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Chart {
    #[default]
    Timeline,
    Memory,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pick {
    pub chart: Chart,
    pub slice: SliceId,
}

/// Something that many slices belong to. A row of a table goes by its names, which outlast a change of range.
#[derive(Clone, PartialEq)]
pub enum Topic {
    Search(String),
    Finding(usize),
    Kernel(String, Option<String>, Option<u32>),
    Transfer(Option<String>, Place, Option<String>, &'static str, Option<String>, u16),
    /// An atomic, lock or reduction: its kernel, its name and its place.
    Inside(Box<Topic>, String, Place),
    Named(String, Place),
    Line(String, u32),
}

impl Topic {
    pub fn kernel(row: &Kernel) -> Self {
        Self::Kernel(row.full_name.clone(), row.place.file.clone(), row.place.line)
    }

    pub fn transfer(row: &Transfer) -> Self {
        let Transfer { variable, place, api, direction, map_type, device, .. } = row;
        Self::Transfer(variable.clone(), place.clone(), api.clone(), direction, map_type.clone(), *device)
    }
}

/// A topic and its slices, which stand out from the rest.
pub struct Subject {
    pub topic: Topic,
    /// By chart. The memory map may not be there yet.
    pub choices: [Option<Arc<Choice>>; 2],
}

#[derive(Default)]
pub struct Focus {
    pub pick: Option<Pick>,
    pub range: Option<Range<Nanos>>,
    pub subject: Option<Subject>,
    /// The file and line that the source view shows.
    pub line: Option<(String, u32)>,
    /// Moments are empty.
    pub marks: Vec<Range<Nanos>>,
}

impl Focus {
    pub fn topic(&self) -> Option<&Topic> {
        self.subject.as_ref().map(|subject| &subject.topic)
    }

    pub fn choice(&self, chart: Chart) -> Option<&Arc<Choice>> {
        self.subject.as_ref()?.choices[chart as usize].as_ref()
    }

    /// Marks a time, or takes its mark away.
    pub fn toggle_mark(&mut self, time: Range<Nanos>) {
        match self.marks.iter().position(|mark| *mark == time) {
            Some(at) => drop(self.marks.remove(at)),
            None => self.marks.push(time),
        }
    }
}
