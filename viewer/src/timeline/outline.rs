//! Which tracks are shown, where, and how tall: pins, collapsed groups and the filter.

use offscope_collector::lanes::{Board, Class, Content, SliceId};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

const GROUP_HEIGHT: f32 = 24.0;
const SERIES_HEIGHT: f32 = 32.0;
const LEVEL_HEIGHT: f32 = 21.0;
/// Of a variable's life, which has room for transfers on it.
const LIFE_HEIGHT: f32 = 29.0;
/// A track with many levels has thin ones, without names.
const MANY_LEVELS: usize = 8;
const THIN_LEVEL_HEIGHT: f32 = 11.0;
pub const PADDING: f32 = 3.0;

/// A track, placed.
pub struct Line {
    pub track: usize,
    pub top: f32,
    pub height: f32,
    pub level_height: f32,
    /// The lanes that are drawn. A collapsed group has one that stands for it.
    pub lanes: std::ops::Range<usize>,
    /// `None` where there is nothing to collapse.
    pub is_collapsed: Option<bool>,
    pub is_pinned: bool,
}

#[derive(Clone, Copy)]
pub enum Request {
    Collapse(usize),
    Pin(usize),
}

/// Tracks go by their paths, which outlast a reload.
#[derive(Default)]
pub struct Outline {
    pub filter: String,
    collapsed: FxHashSet<String>,
    pins: Vec<String>,
    /// By track. Empty until the board is known.
    paths: Vec<String>,
    is_arranged: bool,
    pub classes: BTreeSet<Class>,
    pub pinned: Vec<Line>,
    /// In the order of their tracks.
    pub lines: Vec<Line>,
}

impl Outline {
    pub fn forget(&mut self) {
        self.paths.clear();
        self.rearrange();
    }

    pub fn rearrange(&mut self) {
        self.is_arranged = false;
    }

    pub fn height(&self) -> f32 {
        height_of(&self.lines)
    }

    pub fn line_of(&self, track: usize) -> Option<&Line> {
        Some(&self.lines[self.lines.binary_search_by_key(&track, |line| line.track).ok()?])
    }

    pub fn grant(&mut self, board: &Board, request: Request) {
        self.learn(board);
        match request {
            Request::Collapse(track) if self.collapsed.remove(&self.paths[track]) => {}
            Request::Collapse(track) => _ = self.collapsed.insert(self.paths[track].clone()),
            Request::Pin(track) if self.pins.contains(&self.paths[track]) => {
                self.pins.retain(|path| *path != self.paths[track])
            }
            Request::Pin(track) => self.pins.push(self.paths[track].clone()),
        }
        self.rearrange();
    }

    pub fn has_collapsed(&self) -> bool {
        !self.collapsed.is_empty()
    }

    pub fn collapse_or_expand_all(&mut self, board: &Board) {
        let tops = board
            .tracks
            .iter()
            .zip(&self.paths)
            .filter(|(track, _)| track.parent.is_none() && self.collapsed.is_empty());
        self.collapsed = tops.map(|(_, path)| path.clone()).collect();
        self.rearrange();
    }

    /// Undoes whatever hides a slice.
    pub fn open_up(&mut self, board: &Board, slice: SliceId) {
        self.learn(board);
        let lane = &board.lanes[slice.lane as usize];
        for track in board.lineage(lane.track).skip(usize::from(lane.level == 0)) {
            self.is_arranged &= !self.collapsed.remove(&self.paths[track]);
        }
        if !passes(&self.paths[lane.track], &self.filter.to_lowercase()) {
            self.filter.clear();
            self.rearrange();
        }
    }

    fn learn(&mut self, board: &Board) {
        if !self.paths.is_empty() {
            return;
        }
        // A process that calls exec has one name twice.
        let mut seen = FxHashSet::default();
        let path = |track| match board.path(track) {
            path if seen.insert(path.clone()) => path,
            path => format!("{path} {track}"),
        };
        self.paths = (0..board.tracks.len()).map(path).collect();
        self.classes = board.labels.iter().map(|label| label.class).collect();
    }

    pub fn arrange(&mut self, board: &Board) {
        if std::mem::replace(&mut self.is_arranged, true) {
            return;
        }
        self.learn(board);
        let filter = self.filter.to_lowercase();
        let mut is_wanted = vec![false; board.tracks.len()];
        for track in (0..board.tracks.len()).filter(|track| passes(&self.paths[*track], &filter)) {
            board.lineage(track).for_each(|track| is_wanted[track] = true);
        }
        let is_hidden =
            |track| board.lineage(track).skip(1).any(|parent| self.collapsed.contains(&self.paths[parent]));
        self.lines = self
            .stack(board, (0..board.tracks.len()).filter(|track| is_wanted[*track] && !is_hidden(*track)));
        self.pinned = self
            .stack(board, self.pins.iter().filter_map(|pin| self.paths.iter().position(|path| path == pin)));
    }

    fn stack(&self, board: &Board, tracks: impl Iterator<Item = usize>) -> Vec<Line> {
        let mut bottom = 0.0;
        let place = |track: usize| {
            let is_collapsed = self.collapsed.contains(&self.paths[track]);
            let mut line = Line {
                track,
                top: bottom,
                height: GROUP_HEIGHT,
                level_height: GROUP_HEIGHT - 2.0 * PADDING,
                lanes: 0..0,
                is_collapsed: Some(is_collapsed),
                is_pinned: self.pins.contains(&self.paths[track]),
            };
            match &board.tracks[track].content {
                Content::Group if is_collapsed => {
                    line.lanes = stand_in(board, track).map_or(0..0, |lane| lane..lane + 1)
                }
                Content::Group => {}
                Content::Series(_) => {
                    (line.height, line.level_height, line.is_collapsed) = (SERIES_HEIGHT, SERIES_HEIGHT, None)
                }
                Content::Lanes(lanes) => {
                    let all = board.lanes[lanes.clone()].last().map_or(1, |lane| lane.level + 1);
                    let levels = if is_collapsed { 1 } else { all };
                    line.lanes = lanes.start
                        ..lanes.start
                            + board.lanes[lanes.clone()].partition_point(|lane| lane.level < levels);
                    let usual =
                        if self.classes.contains(&Class::Mapping) { LIFE_HEIGHT } else { LEVEL_HEIGHT };
                    line.level_height = if levels > MANY_LEVELS { THIN_LEVEL_HEIGHT } else { usual };
                    line.height = levels as f32 * line.level_height + 2.0 * PADDING;
                    line.is_collapsed = line.is_collapsed.filter(|_| all > 1);
                }
            }
            bottom += line.height;
            line
        };
        tracks.map(place).collect()
    }
}

pub fn height_of(lines: &[Line]) -> f32 {
    lines.last().map_or(0.0, |line| line.top + line.height)
}

/// Commas part alternatives. Each word of one must occur, in any order.
fn passes(path: &str, filter: &str) -> bool {
    filter.trim().is_empty() || {
        let path = path.to_lowercase();
        filter
            .split(',')
            .filter(|part| !part.trim().is_empty())
            .any(|part| part.split_whitespace().all(|word| path.contains(word)))
    }
}

/// The group's first lane of kernels, or else its first lane.
fn stand_in(board: &Board, group: usize) -> Option<usize> {
    let first = board.lanes.partition_point(|lane| lane.track < group);
    let mut lanes = (first..board.lanes.len())
        .take_while(|lane| board.lineage(board.lanes[*lane].track).any(|track| track == group));
    let has_kernels = |lane: &usize| {
        board.lanes[*lane].labels().take(64).any(|label| board.labels[label as usize].class == Class::Kernel)
    };
    lanes.clone().find(has_kernels).or_else(|| lanes.next())
}
