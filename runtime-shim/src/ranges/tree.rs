//! Each range's name, once for each series of ranges around it.

use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::recorder;
use offscope_trace::definition::{Definition, Notice, Unseen};
use offscope_trace::limits::{RANGE_DEPTH, RANGE_NAME_BYTES};
use offscope_trace::phases::RangeId;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::Relaxed};

const MOST_NODES: usize = 100_000;

pub struct Node {
    id: RangeId,
    parent: Option<&'static Node>,
    depth: u32,
    pub name: &'static [u8],
    /// Tells the process whose trace has the definition from its forked children.
    defined_in: AtomicPtr<Mutex<Nodes>>,
}

type Nodes = FxHashMap<(RangeId, &'static [u8]), &'static Node>;
static NODES: PerProcess<Mutex<Nodes>> = PerProcess::new();

impl Node {
    /// `None` past the limits.
    pub fn of(parent: Option<&'static Self>, name: &[u8]) -> Option<&'static Self> {
        static LAST_ID: AtomicU32 = AtomicU32::new(0);
        let (around, depth) = parent.map_or((RangeId::NONE, 1), |parent| (parent.id, parent.depth + 1));
        let name = &name[..name.len().min(RANGE_NAME_BYTES)];
        let mut nodes = lock(NODES.get_or_init(Mutex::default));
        let known: &FxHashMap<(RangeId, &[u8]), &'static Self> = &nodes;
        if let Some(node) = known.get(&(around, name)) {
            return Some(*node);
        }
        if depth > RANGE_DEPTH || nodes.len() >= MOST_NODES {
            drop(nodes);
            warn_of_limits();
            return None;
        }
        let (id, name) = (RangeId(LAST_ID.fetch_add(1, Relaxed) + 1), &*Vec::leak(name.to_vec()));
        let node = Box::leak(Box::new(Self { id, parent, depth, name, defined_in: AtomicPtr::default() }));
        nodes.insert((around, name), node);
        Some(node)
    }

    /// Its id, which the trace now has a definition of.
    pub fn defined(&self) -> RangeId {
        let here = std::ptr::from_ref(NODES.get_or_init(Mutex::default)).cast_mut();
        if self.defined_in.load(Relaxed) != here {
            let parent = self.parent.map_or(RangeId::NONE, Self::defined);
            recorder::define(&Definition::Range(self.id, parent, String::from_utf8_lossy(self.name).into()));
            self.defined_in.store(here, Relaxed);
        }
        self.id
    }
}

#[cold]
fn warn_of_limits() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        let text = format!(
            "ranges were nested more than {RANGE_DEPTH} deep or had more than {MOST_NODES} names. \
             The work of the further ones counts for the ranges around them"
        );
        recorder::define_later(Definition::Notice(Notice { text, unseen: Unseen::Nothing }));
    }
}
