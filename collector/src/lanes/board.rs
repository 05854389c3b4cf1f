//! Tracks of lanes, and the ways from one slice to another.

use super::label::Label;
use super::lane::{Lane, Slice, SliceId};
use super::series::Series;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub enum Content {
    /// A heading above the tracks that follow at a greater depth.
    Group,
    /// The numbers of its lanes, outermost first.
    Lanes(Range<usize>),
    Series(Series),
}

pub struct Track {
    pub name: String,
    /// A figure to show beside the name.
    pub note: String,
    /// The number of the track that heads it.
    pub parent: Option<usize>,
    pub content: Content,
}

/// Tracks in the order shown. Each follows its parent.
#[derive(Default)]
pub struct Board {
    pub tracks: Vec<Track>,
    pub lanes: Vec<Lane>,
    pub labels: Vec<Label>,
    /// By [`Label::data`], the lanes that have such slices.
    lanes_of_data: FxHashMap<u64, Vec<u32>>,
}

impl Board {
    pub fn slice(&self, id: SliceId) -> Slice {
        self.lanes[id.lane as usize].slice(id.position as usize)
    }

    pub fn label(&self, id: SliceId) -> &Label {
        &self.labels[self.slice(id).label as usize]
    }

    /// The track, its parent, and so on.
    pub fn lineage(&self, track: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(track), |track| self.tracks[*track].parent)
    }

    /// The names of a track's parents and its own.
    pub fn path(&self, track: usize) -> String {
        let mut names: Vec<_> = self.lineage(track).map(|track| self.tracks[track].name.as_str()).collect();
        names.reverse();
        names.join(" / ")
    }

    /// The next or previous slice of the lane.
    pub fn neighbour(&self, id: SliceId, step: i32) -> Option<SliceId> {
        let position = id.position.checked_add_signed(step)?;
        ((position as usize) < self.lanes[id.lane as usize].len()).then_some(SliceId { position, ..id })
    }

    /// The slices at the other ends of this one's arrows: a launch's work, or the launch of some work.
    pub fn arrows(&self, id: SliceId) -> impl Iterator<Item = SliceId> {
        self.arrows_of(id.lane, id.position as usize..id.position as usize + 1).map(|(_, other)| other)
    }

    /// As [`Self::arrows`], for several slices of a lane. Yields both ends.
    pub fn arrows_of(
        &self,
        lane: u32,
        positions: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (SliceId, SliceId)> {
        let Lane { arrows, first_lane, .. } = &self.lanes[lane as usize];
        let [first, after] = [positions.start, positions.end]
            .map(|bound| arrows.partition_point(|(at, _)| (*at as usize) < bound));
        arrows[first..after].iter().map(move |&(position, other)| {
            (SliceId { lane, position }, SliceId { lane: other.lane + first_lane, ..other })
        })
    }

    /// The launch of some work. Threads stand above devices, so a launch has the lesser id.
    pub fn cause(&self, id: SliceId) -> Option<SliceId> {
        self.arrows(id).next().filter(|other| *other < id)
    }

    /// This board's slice for the allocation or transfer that is `slice` on the other.
    pub fn twin(&self, other: &Self, slice: &Slice) -> Option<SliceId> {
        let label = &other.labels[slice.label as usize];
        self.lanes_of_data.get(&label.data?)?.iter().find_map(|&number| {
            let lane = &self.lanes[number as usize];
            let mut at_once = lane.starting_in(&(slice.start..slice.start + Nanos(1)));
            let position = at_once.find(|at| self.labels[lane.label(*at) as usize].is_alike(label))?;
            Some(SliceId { lane: number, position: position as u32 })
        })
    }

    /// A kernel's counters, by name.
    pub fn readings(&self, id: SliceId) -> impl Iterator<Item = (&str, f64)> {
        let lane = &self.lanes[id.lane as usize];
        let process = self.lineage(lane.track).last().unwrap_or_default();
        lane.readings[lane.readings.partition_point(|(at, ..)| *at < id.position)..]
            .iter()
            .take_while(move |(at, ..)| *at == id.position)
            .map(move |(_, track, value)| (self.tracks[process + *track as usize].name.as_str(), *value))
    }

    /// The slices that lie inside this one, a level deeper on its track.
    pub fn parts(&self, id: SliceId) -> impl Iterator<Item = SliceId> {
        let (slice, lane) = (self.slice(id), id.lane + 1);
        let below =
            self.lanes.get(lane as usize).filter(|below| below.track == self.lanes[id.lane as usize].track);
        let positions = below.map_or(0..0, |below| below.starting_in(&(slice.start..slice.end)));
        positions.map(move |position| SliceId { lane, position: position as u32 })
    }

    /// The latest end of any slice.
    pub fn end(&self) -> Nanos {
        self.lanes.iter().map(Lane::end).max().unwrap_or_default()
    }

    /// Puts another board's tracks below this one's.
    pub(super) fn append(&mut self, mut other: Self) {
        let (tracks, lanes, labels) = (self.tracks.len(), self.lanes.len(), self.labels.len() as u32);
        for track in &mut other.tracks {
            track.parent = track.parent.map(|parent| parent + tracks);
            if let Content::Lanes(range) = &mut track.content {
                *range = range.start + lanes..range.end + lanes;
            }
        }
        for (lane, number) in other.lanes.iter_mut().zip(lanes as u32..) {
            for data in lane.labels().filter_map(|label| other.labels[label as usize].data) {
                let having = self.lanes_of_data.entry(data).or_default();
                having.extend((having.last() != Some(&number)).then_some(number));
            }
            lane.track += tracks;
            lane.first_lane += lanes as u32;
            lane.relabel(|label| label + labels);
        }
        self.tracks.append(&mut other.tracks);
        self.lanes.append(&mut other.lanes);
        self.labels.append(&mut other.labels);
    }
}
