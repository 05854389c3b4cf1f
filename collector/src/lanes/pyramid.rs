//! Summaries of ever longer runs of items, so that drawing costs pixels and not items.

use offscope_trace::units::Nanos;
use std::ops::Range;

const LEAF_ITEMS: usize = 16;
const CHILDREN: usize = 4;

pub trait Summary: Copy {
    /// `later` follows in time.
    fn join(self, later: Self) -> Self;
}

#[derive(Clone, Copy)]
pub struct Node<S> {
    pub start: Nanos,
    /// In nanoseconds, rounded up.
    pub length: f32,
    pub summary: S,
}

impl<S> Node<S> {
    #[inline]
    pub fn end(&self) -> Nanos {
        self.start + Nanos(self.length as u64)
    }
}

pub enum Part<'a, S> {
    /// Items that are too close together to be told apart.
    Crowd(&'a Node<S>),
    /// The positions of some items, and their summary.
    Items(Range<usize>, &'a Node<S>),
}

pub struct Pyramid<S> {
    items: usize,
    /// The leaves come first.
    levels: Vec<Vec<Node<S>>>,
}

impl<S> Default for Pyramid<S> {
    fn default() -> Self {
        Self { items: 0, levels: Vec::new() }
    }
}

impl<S: Summary> Pyramid<S> {
    /// Items come in order, and do not overlap.
    pub fn of(items: usize, time: impl Fn(usize) -> Range<Nanos>, summary: impl Fn(usize) -> S) -> Self {
        let node = |start: Nanos, end: Nanos, summary: Option<S>| {
            Some(Node { start, length: ((end - start).0 as f32).next_up(), summary: summary? })
        };
        let leaves = (0..items).step_by(LEAF_ITEMS).filter_map(|first| {
            let after = items.min(first + LEAF_ITEMS);
            node(time(first).start, time(after - 1).end, (first..after).map(&summary).reduce(S::join))
        });
        let mut levels = vec![leaves.collect::<Vec<_>>()];
        while let Some(below) = levels.last().filter(|below| below.len() > CHILDREN) {
            let above = below.chunks(CHILDREN).filter_map(|children| {
                let summary = children.iter().map(|child| child.summary).reduce(S::join);
                node(children[0].start, children.iter().map(Node::end).max()?, summary)
            });
            levels.push(above.collect());
        }
        Self { items, levels }
    }

    pub fn whole(&self) -> Option<S> {
        self.levels.last()?.iter().map(|node| node.summary).reduce(S::join)
    }

    /// Visits, in order, all that touches `view`. What is no longer than `grain` is one crowd.
    #[inline]
    pub fn walk(&self, view: &Range<Nanos>, grain: Nanos, visit: &mut impl FnMut(Part<S>)) {
        if let Some(top) = self.levels.len().checked_sub(1) {
            self.descend(top, 0, view, grain.0 as f32, visit);
        }
    }

    fn descend(
        &self,
        level: usize,
        first: usize,
        view: &Range<Nanos>,
        grain: f32,
        visit: &mut impl FnMut(Part<S>),
    ) {
        for (node, at) in self.levels[level][first..].iter().take(CHILDREN).zip(first..) {
            if node.start > view.end || node.end() < view.start {
                continue;
            } else if node.length <= grain {
                visit(Part::Crowd(node));
            } else if level == 0 {
                visit(Part::Items(at * LEAF_ITEMS..self.items.min((at + 1) * LEAF_ITEMS), node));
            } else {
                self.descend(level - 1, at * CHILDREN, view, grain, visit);
            }
        }
    }
}
