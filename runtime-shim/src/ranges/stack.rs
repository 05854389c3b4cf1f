//! The ranges that each thread has open.

use super::tree::Node;
use super::{Happening, IN_USE, RANGES, TURNS};
use crate::clock::Clock;
use crate::guard::{guarded, lock};
use crate::lifecycle::{self, PerProcess};
use crate::os;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};

/// What closes a range. Each library, and each domain of NVTX, has a stack of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Own,
    Roctx,
    Nvtx(usize),
    /// Any thread may end these two, in any order.
    StartedByRoctx(u64),
    Started(u64),
}

struct Open {
    key: Key,
    /// `None` past the limits.
    node: Option<&'static Node>,
    /// That, or else the nearest around it.
    innermost: Option<&'static Node>,
    start: Nanos,
    turns: u64,
}

struct Stack {
    thread: u32,
    is_main: bool,
    /// When the process that `thread` is of began.
    process: Nanos,
    open: Mutex<Vec<Open>>,
    innermost: AtomicPtr<Node>,
}

/// Closes what its thread leaves open.
struct Owner(Cell<Option<Arc<Stack>>>);

thread_local! {
    static OWNER: Owner = const { Owner(Cell::new(None)) };
    /// The owner's. Setting a destructor up takes the loader's lock, which a thread that only offloads must not.
    static STACK: Cell<*const Stack> = const { Cell::new(std::ptr::null()) };
}

static OF_MAIN_THREAD: AtomicPtr<Node> = AtomicPtr::new(std::ptr::null_mut());
static STARTED: PerProcess<Mutex<FxHashMap<Key, Arc<Stack>>>> = PerProcess::new();

/// A thread with no range of its own works for the main thread, as those of a parallel region do.
pub fn current() -> Option<&'static Node> {
    // SAFETY: the owner keeps the stack while it is set, and nodes are never freed.
    unsafe {
        let own = STACK.get().as_ref().and_then(|stack| stack.innermost.load(Acquire).as_ref());
        own.or_else(|| OF_MAIN_THREAD.load(Acquire).as_ref())
    }
}

pub fn push(key: Key, name: &[u8]) {
    guarded(|| own().inspect(|stack| stack.open(key, name)));
}

pub fn pop(key: Key) {
    guarded(|| own().inspect(|stack| stack.close(key)));
}

pub fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

pub fn start(key: Key, name: &[u8]) {
    guarded(|| {
        let stack = own()?;
        stack.open(key, name);
        lock(STARTED.get_or_init(Mutex::default)).insert(key, stack)
    });
}

pub fn stop(key: Key) {
    guarded(|| {
        let stack = lock(STARTED.get_or_init(Mutex::default)).remove(&key);
        // In a forked child, only the thread's own are left.
        stack.or_else(own).inspect(|stack| stack.close(key))
    });
}

/// `None` once the thread is ending.
fn own() -> Option<Arc<Stack>> {
    let get = |owner: &Owner| {
        let stack = match owner.0.take() {
            Some(stack) if stack.process == lifecycle::started() => stack,
            inherited => Stack::new(inherited),
        };
        STACK.set(Arc::as_ptr(&stack));
        owner.0.set(Some(stack.clone()));
        stack
    };
    OWNER.try_with(get).ok()
}

impl Stack {
    /// In a forked child, the parent's ranges go on from the fork.
    #[cold]
    fn new(inherited: Option<Arc<Self>>) -> Arc<Self> {
        lifecycle::setup();
        IN_USE.fetch_or(RANGES, Relaxed);
        let (thread, process) = (os::thread_id(), lifecycle::started());
        let inherited = inherited.and_then(|stack| Some(std::mem::take(&mut *stack.open.try_lock().ok()?)));
        let mut open = inherited.unwrap_or_default();
        open.iter_mut().for_each(|range| range.start = process);
        let is_main = thread == std::process::id();
        let stack =
            Self { thread, is_main, process, open: Mutex::new(open), innermost: AtomicPtr::default() };
        stack.publish(&lock(&stack.open));
        Arc::new(stack)
    }

    fn open(&self, key: Key, name: &[u8]) {
        let mut open = lock(&self.open);
        let around = open.last().and_then(|range| range.innermost);
        let node = Node::of(around, name);
        let (start, turns) = (Clock::get().now(), TURNS.load(Relaxed));
        open.push(Open { key, node, innermost: node.or(around), start, turns });
        self.publish(&open);
    }

    fn close(&self, key: Key) {
        let (now, mut open) = (Clock::get().now(), lock(&self.open));
        let Some(at) = open.iter().rposition(|range| range.key == key) else { return };
        let closed = open.remove(at);
        if let Some(node) = closed.node {
            // Those that outlast it are no longer within it.
            let mut around = at.checked_sub(1).and_then(|before| open[before].innermost);
            for range in &mut open[at..] {
                range.node = range.node.and_then(|node| Node::of(around, node.name));
                around = range.node.or(around);
                range.innermost = around;
            }
            self.publish(&open);
            drop(open);
            if closed.turns & 1 == 0 || closed.turns != TURNS.load(Relaxed) {
                super::note(closed.start..now, Happening::Range(node, self.thread));
            }
        }
    }

    fn publish(&self, open: &[Open]) {
        let innermost = open.last().and_then(|range| range.innermost);
        let innermost = innermost.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut();
        self.innermost.store(innermost, Release);
        if self.is_main {
            OF_MAIN_THREAD.store(innermost, Release);
        }
    }
}

/// `exit` runs this for its own thread.
impl Drop for Owner {
    fn drop(&mut self) {
        STACK.set(std::ptr::null());
        guarded(|| {
            let stack = self.0.take().filter(|stack| stack.process == lifecycle::started())?;
            let keys: Vec<_> = lock(&stack.open).iter().rev().map(|range| range.key).collect();
            let ends_here =
                |key: &Key| stack.is_main || !matches!(key, Key::Started(_) | Key::StartedByRoctx(_));
            keys.into_iter().filter(ends_here).for_each(|key| stack.close(key));
            Some(())
        });
    }
}
