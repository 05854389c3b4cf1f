//! An export that is interrupted leaves the old one as it was, and nothing else.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Background, TRACE, succeeded, wait_for};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};

/// Each folder, and each file with its bytes. What goes while it is read is left out.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .flat_map(|path| {
            contents(&path).into_iter().chain([(path.clone(), fs::read(path).unwrap_or_default())])
        })
        .collect()
}

#[test]
fn the_old_export_stays_and_no_other_is_left() {
    let (case, program) = Backend::Llvm22.prepare("plain.c");
    for kernels in ["3", "1000000"] {
        succeeded(&mut case.tracing(&[], &[&program, kernels]));
    }
    for format in ["perfetto", "parquet"] {
        let (folder, output) = (case.path(format), format!("{format}/out"));
        fs::create_dir(&folder).unwrap();
        let export = |run: &str| {
            case.offscope(&["export", &format!("{TRACE}/{run}"), "--format", format, "-o", &output])
        };
        succeeded(&mut export("run-1"));
        let old = contents(&folder);

        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            let mut command = export("run-2");
            // SAFETY: the call is safe after a fork. The tests may have been started with the signal ignored.
            unsafe { command.pre_exec(move || Ok(_ = libc::signal(signal, libc::SIG_DFL))) };
            let running = Background::start(&mut command);
            wait_for("a part of the new export", || {
                contents(&folder)
                    .into_iter()
                    .find(|(path, bytes)| !old.contains_key(path) && !bytes.is_empty())
            });
            running.signal(signal);
            assert_eq!(running.wait().signal(), Some(signal), "{format}");
            let left = contents(&folder);
            assert!(left == old, "{:?}", left.keys());
        }
    }
}
