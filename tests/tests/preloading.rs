//! Nothing is loaded from a path that another user can write.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::paths::{offscope, shim};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const COMMAND: &str = "prefix/bin/offscope";
const SHIM: &str = "prefix/lib/liboffscope.so";

fn installed() -> Case {
    let case = Case::default();
    for (from, to) in [(offscope(), COMMAND), (shim(), SHIM)] {
        succeeded(case.command(&["install", "-D"]).arg(from).arg(to));
    }
    chmod(&case, "", 0o755);
    let (cache, temporary) = (case.path("cache"), case.path(""));
    case.with("XDG_CACHE_HOME", cache).with("TMPDIR", temporary)
}

fn chmod(case: &Case, name: &str, mode: u32) {
    fs::set_permissions(case.path(name), fs::Permissions::from_mode(mode)).unwrap();
}

/// What the traced program finds in `LD_PRELOAD`.
fn preloaded(case: &Case) -> PathBuf {
    let words = ["run", "--quiet", "-o", TRACE, "--", "printenv", "LD_PRELOAD"];
    let path = succeeded(case.command(&[case.path(COMMAND)]).args(words)).stdout;
    assert_eq!(path, succeeded(case.command(&[case.path(COMMAND)]).arg("shim")).stdout);
    assert_eq!(fs::read(path.trim_end()).unwrap(), fs::read(shim()).unwrap());
    Path::new(path.trim_end()).into()
}

#[track_caller]
fn assert_refused(case: &Case, words: &[&str], reason: &str) {
    let output = run(case.command(&[case.path(COMMAND)]).args(words));
    assert!(
        output.status.code() == Some(2) && output.stdout.is_empty() && output.stderr.contains(reason),
        "{output:?}"
    );
}

#[test]
fn a_shim_that_others_could_replace_is_refused() {
    let case = installed();
    assert_eq!(preloaded(&case), case.path(SHIM));
    let words = ["run", "--", "echo", "ran"];
    for (name, mode, who) in
        [(SHIM, 0o757, "any user"), ("prefix/lib", 0o777, "any user"), ("prefix/lib", 0o775, "group")]
    {
        chmod(&case, name, mode);
        assert_refused(&case, &words, who);
        assert_refused(&case, &words, &format!("can write to {} ", case.path(name).display()));
        chmod(&case, name, 0o755);
    }

    fs::create_dir(case.path("open")).unwrap();
    chmod(&case, "open", 0o777);
    fs::rename(case.path(SHIM), case.path("open/library")).unwrap();
    std::os::unix::fs::symlink(case.path("open/library"), case.path(SHIM)).unwrap();
    assert_refused(&case, &words, "any user can write");

    // Behind a private folder, modes let nobody in.
    chmod(&case, "", 0o700);
    assert_eq!(preloaded(&case), case.path(SHIM));
}

#[test]
fn what_another_user_leaves_in_a_shared_folder_is_refused() {
    let case = installed();
    chmod(&case, "prefix/bin", 0o1777);
    for (name, words) in [("prefix/bin/liboffscope.so", &["shim"]), ("prefix/bin/offscope-viewer", &["view"])]
    {
        fs::copy(shim(), case.path(name)).unwrap();
        // Only root can give a file away.
        let reason = match std::os::unix::fs::chown(case.path(name), Some(12345), None) {
            Ok(()) => "belongs to another user (uid 12345)",
            Err(_) => {
                chmod(&case, name, 0o777);
                "any user can write"
            }
        };
        assert_refused(&case, words, reason);
    }
}

#[test]
fn a_groups_installation_is_preloaded_from_a_private_copy() {
    let case = installed();
    chmod(&case, "prefix", 0o2775);
    let copy = preloaded(&case);
    assert!(copy.starts_with(case.path("cache/offscope")), "{copy:?}");

    fs::write(&copy, "cut").unwrap();
    assert_eq!(preloaded(&case), copy);

    // A cache that others can write is passed over.
    chmod(&case, "cache", 0o777);
    let elsewhere = preloaded(&case);
    assert!(
        elsewhere.starts_with(case.path("")) && !elsewhere.starts_with(case.path("cache")),
        "{elsewhere:?}"
    );
    // On another host, nobody can have made that path ready.
    fs::remove_dir_all(elsewhere.ancestors().nth(2).unwrap()).unwrap();
    fs::remove_dir_all(case.path("cache/offscope")).unwrap();
    assert_ne!(preloaded(&case), elsewhere);
    assert!(!case.path("cache/offscope").exists());
}
