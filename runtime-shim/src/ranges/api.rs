//! What `include/` looks up, ROCTx's ranges, and `omp_control_tool`.

use super::stack::{self, Key};
use super::{Command, control};
use crate::guard::guarded;
use crate::os::beneath::Beneath;
use std::ffi::{CStr, c_char};

const ROCTX: &[&str] = &["libroctx", "librocprofiler-sdk-roctx"];

/// # Safety
/// The pointer is null, or a C string that lives for `'a`.
pub unsafe fn bytes<'a>(name: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if name.is_null() { &[] } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// The one function of `include/`. Programs have its name and numbers compiled in.
#[unsafe(no_mangle)]
unsafe extern "C" fn offscope_phase(action: i32, name: *const c_char) {
    match action {
        // SAFETY: the name is the program's C string.
        1 => stack::push(Key::Own, unsafe { bytes(name) }),
        2 => stack::pop(Key::Own),
        3 => _ = guarded(|| control(Command::Pause)),
        4 => _ = guarded(|| control(Command::Resume)),
        _ => {}
    }
}

interpose! {
    fn roctxRangePushA[caller](name: *const c_char) -> i32 {
        static NEXT: Beneath = Beneath::new("roctxRangePushA\0", ROCTX);
        // SAFETY: that is the prototype, and the name is the program's C string.
        unsafe {
            stack::push(Key::Roctx, bytes(name));
            NEXT.find(caller).map_or(0, |next| call_at!(next, (name: *const c_char) -> i32))
        }
    }
}

interpose! {
    fn roctxRangePop[caller]() -> i32 {
        static NEXT: Beneath = Beneath::new("roctxRangePop\0", ROCTX);
        stack::pop(Key::Roctx);
        // SAFETY: that is the prototype.
        NEXT.find(caller).map_or(0, |next| unsafe { call_at!(next, () -> i32) })
    }
}

interpose! {
    fn roctxRangeStartA[caller](name: *const c_char) -> u64 {
        static NEXT: Beneath = Beneath::new("roctxRangeStartA\0", ROCTX);
        // SAFETY: that is the prototype, and the name is the program's C string.
        unsafe {
            let id = NEXT.find(caller).map_or_else(stack::new_id, |next| call_at!(next, (name: *const c_char) -> u64));
            stack::start(Key::StartedByRoctx(id), bytes(name));
            id
        }
    }
}

interpose! {
    fn roctxRangeStop[caller](id: u64) {
        static NEXT: Beneath = Beneath::new("roctxRangeStop\0", ROCTX);
        stack::stop(Key::StartedByRoctx(id));
        if let Some(next) = NEXT.find(caller) {
            // SAFETY: that is the prototype.
            unsafe { call_at!(next, (id: u64) -> ()) };
        }
    }
}

// OMPT has a callback for this, which LLVM 19 does not make until its runtime has started.
interpose! {
    fn omp_control_tool[caller](command: i32, modifier: i32, argument: usize) -> i32 {
        const NO_TOOL: i32 = -2;
        static NEXT: Beneath = Beneath::new("omp_control_tool\0", &["libomp"]);
        let is_obeyed = guarded(|| match command {
            1 => control(Command::Resume),
            2 => control(Command::Pause),
            // A flush: what is recorded is in a file already.
            3 => true,
            4 => control(Command::End),
            _ => false,
        });
        // SAFETY: that is the prototype.
        let of_other_tool = NEXT.find(caller).map_or(NO_TOOL, |next| unsafe {
            call_at!(next, (command: i32, modifier: i32, argument: usize) -> i32)
        });
        is_obeyed.filter(|_| of_other_tool < 0).map_or(of_other_tool, |is_obeyed| i32::from(!is_obeyed))
    }
}
