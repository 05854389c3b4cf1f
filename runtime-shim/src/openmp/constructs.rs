//! The functions into which clang compiles target constructs.

use super::abi::{Arrays, Entry, Ident, KERNEL_ARGS_VERSIONS, KernelArgs};
use super::calls::{Call, Opener};
use super::clauses::Clause;
use super::libraries;
use super::sites::Origin;
use crate::{recorder, thread};
use offscope_trace::definition::Unseen;
use offscope_trace::event::MapType;
use std::ffi::c_char;

/// Opens a call, and returns the function to pass it on to, with whether it was opened.
///
/// # Safety
/// The origin and the clauses are the compiler's.
#[inline(always)]
pub unsafe fn enter(
    origin: Origin,
    opener: Opener,
    clauses: Option<(Arrays, usize)>,
    describe: impl FnOnce(&mut Call),
) -> Option<(usize, bool)> {
    // SAFETY: as the caller promises.
    let opened = thread::with(|thread| unsafe {
        let known = thread.openmp.sites.know(origin);
        let function = known.function?;
        describe(thread.openmp.open(&mut thread.writer, opener, known, clauses));
        Some((function, true))
    });
    opened.unwrap_or_else(|| Some((libraries::function(origin.entry, origin.caller)?, false)))
}

#[inline(always)]
pub fn leave(opened: bool, ran: Option<bool>) {
    if opened {
        thread::with(|thread| {
            thread.rocm.end_construct(&mut thread.writer);
            thread.openmp.close(&mut thread.writer, ran)
        });
    }
}

interpose! {
    fn __tgt_target_kernel[caller](location: *const Ident, device: i64, teams: i32, threads: i32, region: usize, args: *const KernelArgs) -> i32 {
        // SAFETY: the arguments are the compiler's, and only the version is read of an unknown layout.
        unsafe {
            let version = args.cast::<u32>().read();
            let known = KERNEL_ARGS_VERSIONS.contains(&version).then(|| &*args);
            let clauses = known.map(|args| (args.arrays, args.count as usize));
            let origin = Origin { entry: Entry::Kernel, caller, location, region };
            let entered = enter(origin, Opener::Construct, clauses, |call| {
                // A region with no `teams` construct passes -1.
                call.hold = MapType::REGION;
                call.teams = u32::try_from(teams).unwrap_or(1);
                call.threads = u32::try_from(threads).unwrap_or(0);
                match known {
                    Some(args) => call.scope.trip_count = args.trip_count,
                    None => warn_of_version(version),
                }
            });
            let Some((function, opened)) = entered else { return -1 };
            let status = call_at!(function, (location: *const Ident, device: i64, teams: i32, threads: i32, region: usize, args: *const KernelArgs) -> i32);
            leave(opened, Some(status == 0));
            status
        }
    }
}

#[cold]
fn warn_of_version(version: u32) {
    use std::sync::atomic::{AtomicU32, Ordering};
    static WARNED_IN: AtomicU32 = AtomicU32::new(0);
    if WARNED_IN.swap(std::process::id(), Ordering::Relaxed) != std::process::id() {
        let text = format!(
            "kernels were launched with version {version} of LLVM's offloading ABI, and this offscope knows versions {} to {}. \
             They were passed through unread, so their variables and trip counts are missing",
            KERNEL_ARGS_VERSIONS.start(),
            KERNEL_ARGS_VERSIONS.end()
        );
        recorder::notice(Unseen::Nothing, text);
    }
}

macro_rules! data_constructs {
    ($($name:ident: $entry:ident $hold:expr, ($($extra:ident),*);)*) => {$(
        interpose! {
            fn $name[caller](
                location: *const Ident, device: i64, count: i32, bases: *const usize, begins: *const usize,
                sizes: *const u64, types: *const u64, names: *const *const c_char, mappers: *const usize $(, $extra: usize)*
            ) {
                let origin = Origin { entry: Entry::$entry, caller, location, region: 0 };
                let clauses = Some((Arrays { bases, begins, sizes, types, names, mappers }, count.max(0) as usize));
                let is_update = matches!(Entry::$entry, Entry::Update | Entry::UpdateNowait);
                // SAFETY: the arguments are the compiler's.
                unsafe {
                    if let Some((function, opened)) = enter(origin, Opener::Construct, clauses, |call| (call.is_update, call.hold) = (is_update, $hold)) {
                        call_at!(function, (
                            location: *const Ident, device: i64, count: i32, bases: *const usize, begins: *const usize,
                            sizes: *const u64, types: *const u64, names: *const *const c_char, mappers: *const usize $(, $extra: usize)*
                        ) -> ());
                        leave(opened, None);
                    }
                }
            }
        }
    )*};
}

data_constructs! {
    __tgt_target_data_begin_mapper: DataBegin MapType::ENTER, ();
    __tgt_target_data_end_mapper: DataEnd MapType::EXIT, ();
    __tgt_target_data_update_mapper: Update 0, ();
    __tgt_target_data_begin_nowait_mapper: DataBeginNowait MapType::ENTER, (depend_count, depends, no_alias_count, no_aliases);
    __tgt_target_data_end_nowait_mapper: DataEndNowait MapType::EXIT, (depend_count, depends, no_alias_count, no_aliases);
    __tgt_target_data_update_nowait_mapper: UpdateNowait 0, (depend_count, depends, no_alias_count, no_aliases);
}

interpose! {
    fn __tgt_push_mapper_component[caller](handle: usize, base: usize, begin: usize, size: u64, bits: u64, name: *const c_char) {
        let function = thread::with(|thread| {
            thread.openmp.add_component(Clause { base, begin, size, bits, name, owner: std::ptr::null() });
            thread.openmp.sites.push_component(caller)
        });
        if let Some(function) = function.unwrap_or_else(|| libraries::function(Entry::PushComponent, caller)) {
            // SAFETY: that is the prototype.
            unsafe { call_at!(function, (handle: usize, base: usize, begin: usize, size: u64, bits: u64, name: *const c_char) -> ()) };
        }
    }
}
