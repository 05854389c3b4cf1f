//! Times a region that runs on the host later than its construct is met, or on another thread.
//!
//! libgomp is given a function of ours in place of the region's, and a few more words before the
//! region's arguments. It copies those with the task, so nothing is left to free if that is cancelled.

use super::abi::{Clauses, LITERAL};
use super::calls;
use super::sites::{self, Site};
use crate::thread;
use offscope_trace::units::CallId;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One execution of a region on the host.
#[derive(Clone, Copy)]
pub struct Body {
    pub call: CallId,
    pub site: &'static Site,
}

const WORDS: usize = 3;
/// Up to this many clauses, the longer arrays lie on the stack.
const FEW: usize = 29;

/// `call` takes the region, the number of clauses, and their arrays.
#[inline(never)]
pub fn wrap(
    body: Body,
    region: usize,
    clauses: Clauses,
    call: impl FnOnce(usize, usize, *const usize, *const usize, *const u16),
) {
    fn after<T: Copy + Default>(first: [T; WORDS], rest: &[T], then: impl FnOnce(*mut T)) {
        if rest.len() > FEW {
            return then([&first, rest].concat().as_mut_ptr());
        }
        let mut all = [T::default(); WORDS + FEW];
        all[..WORDS].copy_from_slice(&first);
        all[WORDS..][..rest.len()].copy_from_slice(rest);
        then(all.as_mut_ptr())
    }
    let words = [region, body.call.0 as usize, std::ptr::from_ref(body.site) as usize];
    after(words, clauses.addresses, |addresses| {
        after([0; WORDS], clauses.sizes, |sizes| {
            after([LITERAL; WORDS], clauses.kinds, |kinds| {
                call(run as *const () as usize, WORDS + clauses.kinds.len(), addresses, sizes, kinds)
            })
        })
    });
}

/// A region may end the program, as with Fortran's `stop`, and then never returns to be recorded.
#[cold]
pub fn expect_exit() {
    extern "C" fn exiting() {
        // A forked child that has not offloaded must not start a trace here.
        if sites::has_any() {
            thread::with(|thread| {
                while thread.gomp.is_on_host() {
                    calls::close(thread);
                }
            });
        }
    }
    static EXPECTED: AtomicBool = AtomicBool::new(false);
    if !EXPECTED.swap(true, Relaxed) {
        crate::lifecycle::at_exit(exiting);
    }
}

unsafe extern "C" fn run(words: *const usize) {
    // SAFETY: these are the words of `wrap`, and the region's arguments follow.
    let ([region, call, site], arguments) = unsafe { (*words.cast::<[usize; WORDS]>(), words.add(WORDS)) };
    // SAFETY: sites are never freed.
    let body = Body { call: CallId(call as u64), site: unsafe { &*(site as *const Site) } };
    // A forked child does not know its parent's sites.
    let opened = body.site.is_of_this_process().then(|| {
        thread::with(|thread| {
            thread.gomp.open_body(&mut thread.writer, body);
            calls::watch(thread)
        })
    });
    // SAFETY: that is the prototype of every region.
    unsafe { call_at!(region, (arguments: *const usize) -> ()) };
    opened.flatten().and_then(|()| thread::with(calls::close));
}
