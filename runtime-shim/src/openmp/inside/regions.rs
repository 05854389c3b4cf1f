//! Stands between libomp and the function of a `parallel` or `teams` region, on each of its threads.

use super::image::{self, Hook};
use super::{Key, Lent, Part};
use crate::openmp::abi::Ident;
use crate::thread::{self, Thread};
use offscope_trace::units::Nanos;

/// The parts that a region's threads hand to the one that forked, each with whether its time goes
/// on until the join. Boxed, because a `Vec` of ours may move meanwhile.
pub type Handed = Box<boxcar::Vec<(Key, Part, bool)>>;

/// Lives on the stack of the forking thread until the join, in one cache line for the others to fetch.
#[repr(align(64))]
struct Region {
    directive: *const Ident,
    function: usize,
    count: usize,
    /// The first three arguments, a return address, and the rest.
    arguments: *const usize,
    launch: Option<Lent>,
    /// The moment of the fork.
    since: Nanos,
    handed: Handed,
}

/// Both take `(ident_t *, int count, function, ...)`, with that many words for the function.
macro_rules! forks {
    ($($name:ident: $hook:ident,)*) => {$(
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, r9, r8, rcx, rdx, rsi, rdi, rax",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "lea rcx, [rsp + 32]",
                "mov r8d, {hook}",
                "call {fork}",
                "mov r11, rax",
                ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9",
                "pop \\register",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                "test r11, r11",
                "jz 2f",
                "jmp r11",
                "2:",
                "ret",
                ".cfi_endproc",
                hook = const Hook::$hook as u32,
                fork = sym fork,
            )
        }
    )*};
}

forks! {
    fork_call: Fork,
    fork_teams: ForkTeams,
}

/// Returns zero when the region is over. Outside the kernels that we follow, it returns libomp's
/// function instead, which then gets the call as it came.
unsafe extern "C" fn fork(
    directive: *const Ident,
    count: u32,
    function: usize,
    arguments: *const usize,
    hook: usize,
) -> usize {
    type Fork = unsafe extern "C" fn(*const Ident, i32, unsafe extern "C" fn(usize, usize, &Region), ...);
    let region = thread::with(|Thread { writer, inside, .. }| {
        let launch = inside.top()?.launch.clone();
        let handed = inside.spare.pop().unwrap_or_default();
        Some(Region {
            directive,
            function,
            count: count as usize,
            arguments,
            launch,
            since: writer.now(),
            handed,
        })
    });
    let Some(Some(region)) = region else { return image::original(hook) };
    // SAFETY: that is the prototype, and the region outlives its threads' work.
    unsafe {
        std::mem::transmute::<usize, Fork>(image::original(hook))(directive, 1, work, &raw const region)
    };
    thread::with(|thread| join(thread, region.handed, region.since));
    0
}

unsafe extern "C" fn work(global_id: usize, team_id: usize, region: &Region) {
    let entered = thread::with(|Thread { writer, inside, cpu, .. }| {
        inside.push((writer, cpu), region.launch.clone(), region.directive, region.since);
    });
    // SAFETY: the function and its arguments are the compiler's.
    unsafe { invoke(global_id, team_id, region.function, region.count, region.arguments) };
    if entered.is_some() {
        thread::with(|thread| leave(thread, &region.handed));
    }
}

fn leave(Thread { writer, inside, cpu, .. }: &mut Thread, handed: &Handed) {
    let Some(frame) = inside.top() else { return };
    let last = frame.end_region(writer).map(|site| Key { thread: writer.thread, site });
    let frame = inside.pop(writer, cpu);
    for (key, part) in frame.parts.drain() {
        handed.push((key, part, Some(key) == last));
    }
}

fn join(Thread { writer, inside, cpu, .. }: &mut Thread, mut handed: Handed, forked: Nanos) {
    let Some(frame) = inside.top() else { return };
    if let Some(Lent(launch)) = &frame.launch {
        cpu.work_on(writer, launch, writer.now());
    }
    if !handed.is_empty() {
        let (now, mut own) = (writer.now(), None);
        for (_, (key, part, waits)) in handed.iter() {
            let mut part = part.clone();
            if *waits {
                part.waiting += now - part.time.end;
                part.time.end = now;
                own = own.or((key.thread == writer.thread).then_some(key.site));
            }
            frame.add(*key, &part);
        }
        own.inspect(|site| frame.progress.add_nested(*site, now - forked));
        handed.clear();
    }
    inside.spare.push(handed);
}

/// Submits a task that has a `depend` clause. It takes seven words.
pub unsafe extern "C" fn dependent_task(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
) -> i32 {
    thread::with(|thread| {
        thread.inside.top()?.launch.as_ref().map(|Lent(launch)| launch.note_unseen_order())
    });
    let function = image::original(Hook::DependentTask as usize);
    // SAFETY: the words are passed on as they came.
    unsafe {
        call_at!(function, (a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize) -> i32)
    }
}

/// Calls `function(global_id, team_id, arguments...)`. It reads the first four whatever their count,
/// which is safe on the stack of `fork_call`'s caller.
#[unsafe(naked)]
unsafe extern "C" fn invoke(
    global_id: usize,
    team_id: usize,
    function: usize,
    count: usize,
    arguments: *const usize,
) {
    core::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r11, rdx",
        "cmp rcx, 4",
        "jbe 3f",
        // An odd number of words would leave the stack unaligned.
        "test cl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "push qword ptr [r8 + 8 * rcx]",
        "dec rcx",
        "cmp rcx, 4",
        "ja 2b",
        "3:",
        "mov rdx, [r8]",
        "mov rcx, [r8 + 8]",
        "mov r9, [r8 + 32]",
        "mov r8, [r8 + 16]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
