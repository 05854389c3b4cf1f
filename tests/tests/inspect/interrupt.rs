//! An interrupt while a tool runs. A script stands in for a `cuobjdump` that takes long.

use offscope_tests::case::Case;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

const SLOW_TOOL: &str = "#!/bin/sh\necho > part.cubin\necho $$ > \"$0.pid\"\nexec /bin/sleep 600\n";

#[track_caller]
fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "{what} never came");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn it_leaves_no_file_and_no_tool() {
    let case = Case::default();
    let (tool, temporary) = (case.path("cuobjdump"), case.path("temporary"));
    std::fs::write(&tool, SLOW_TOOL).unwrap();
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(&temporary).unwrap();
    std::fs::write(case.path("fat"), [0x50, 0xed, 0x55, 0xba]).unwrap();
    let mut command = case.offscope(&["inspect", "fat"]);
    let mut inspect = command.env("PATH", case.path("")).env("TMPDIR", &temporary).spawn().unwrap();

    let pid: u32 = wait_for("the tool's start", || {
        std::fs::read_to_string(case.path("cuobjdump.pid")).ok()?.trim().parse().ok()
    });
    // SAFETY: the process is this test's child, and has not been waited for.
    unsafe { libc::kill(inspect.id() as i32, libc::SIGTERM) };
    assert_eq!(inspect.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    // A process that has ended has no program, even before it is reaped.
    wait_for("the tool's end", || std::fs::read_link(format!("/proc/{pid}/exe")).err());
}
