//! Each way of installing, from a copy of the checkout that is gone before anything is traced.

use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::succeed;
use offscope_tests::oracle::Totals;
use offscope_tests::paths::{checkout, tool};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const OLDEST_GLIBC: [u32; 2] = [2, 17];
const NOBODY: u32 = 65534;

/// A repository of the working tree, with a cargo home of its own: cargo keeps a second checkout there.
struct Source(tempfile::TempDir);

impl Source {
    fn new() -> Self {
        let source = Self(tempfile::tempdir().unwrap());
        let copy = "mkdir \"$0/source\" \"$0/cargo\" && git ls-files -z --cached --others --exclude-standard \
            | tar --null --ignore-failed-read -T - -cf - | tar -C \"$0/source\" -xf -";
        succeed(Command::new("sh").args(["-c", copy]).arg(source.0.path()).current_dir(checkout("")));
        let commit = "git init -q && git add -A && git -c user.name=test -c user.email= commit -q -m test";
        succeed(source.command("sh").args(["-c", commit]));
        let home =
            env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        for kept in ["registry", "config", "config.toml"].into_iter().filter(|name| home.join(name).exists())
        {
            symlink(home.join(kept), source.path("cargo").join(kept)).unwrap();
        }
        source
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds are not optimised, which would take minutes and change nothing that is checked here.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("source"));
        command.env("CARGO_HOME", self.path("cargo")).env("CARGO_TARGET_DIR", self.path("target"));
        for (key, value) in
            [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "16"), ("INCREMENTAL", "false")]
        {
            command.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }
        command
    }
}

fn user() -> Case {
    let case = Case::default();
    let home = case.path("");
    fs::set_permissions(&home, fs::Permissions::from_mode(0o755)).unwrap();
    if is_root() {
        std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    case.with("HOME", home).with("XDG_CACHE_HOME", "")
}

fn is_root() -> bool {
    // SAFETY: the call has no conditions.
    unsafe { libc::geteuid() == 0 }
}

fn without_root(case: &Case, words: &[&str]) -> Command {
    let mut command = case.command(words);
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// By `run` and by `LD_PRELOAD`, against the runtime's own log.
#[track_caller]
fn assert_traces(case: &Case, offscope: &Path) {
    let (offscope, program) = (offscope.to_str().unwrap(), case.build("openmp/constructs.c", &[]));
    let untraced = succeeded(without_root(case, &[&program]).env("LIBOMPTARGET_INFO", "48"));
    let preloading = "LD_PRELOAD=$(\"$0\" shim) OFFSCOPE_OUTPUT=$1 \"$2\"";
    for words in [
        &[offscope, "run", "-o", TRACE, "--", &program][..],
        &["sh", "-c", preloading, offscope, TRACE, &program],
    ] {
        assert_eq!(succeeded(&mut without_root(case, words)).stdout, untraced.stdout);
        let report = succeeded(&mut without_root(case, &[offscope, "report", "--json", TRACE])).stdout;
        assert_eq!(
            Totals::of_report(&serde_json::from_str(&report).unwrap()),
            Totals::of_log(&untraced.stderr)
        );
        fs::remove_dir_all(case.path(TRACE)).unwrap();
    }
}

#[test]
fn cargo_installs_a_command_that_carries_its_shim() {
    let (case, source) = (user(), Source::new());
    let url = format!("file://{}", source.path("source").display());
    let mut cargo = source.command(env!("CARGO"));
    succeed(cargo.args(["install", "--locked", "--git", &url, "offscope", "--root"]).arg(case.path("cargo")));
    drop(source);
    assert_traces(&case, &case.path("cargo/bin/offscope"));
    let copies = fs::read_dir(case.path(".cache/offscope")).unwrap().flatten();
    assert_eq!(copies.filter(|entry| entry.path().is_dir()).count(), 1);
}

#[test]
fn the_tarball_and_the_deb_need_only_an_old_glibc() {
    let (case, source) = (user(), Source::new());
    let path = [tool("zig/bin"), tool("zig/ziglang")]
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    succeed(
        source
            .command("bash")
            .args(["scripts/package", "--without-viewer"])
            .env("PATH", env::join_paths(path).unwrap()),
    );
    succeed(case.command(&["cp", "-r"]).arg(source.path("target/package")).arg("."));
    drop(source);
    let version = env!("CARGO_PKG_VERSION");

    let prefix = case.path("my tools");
    succeeded(&mut without_root(&case, &["mkdir", "my tools"]));
    let tarball = format!("package/offscope-{version}-x86_64.tar.gz");
    succeeded(&mut without_root(&case, &["tar", "-xf", &tarball, "-C", "my tools", "--strip-components=1"]));
    assert_traces(&case, &prefix.join("bin/offscope"));
    for file in ["bin/offscope", "lib/liboffscope.so"] {
        let symbols = succeeded(case.command(&["objdump", "-T"]).arg(prefix.join(file))).stdout;
        let versions = symbols.split("GLIBC_").skip(1).map(|rest| {
            let version = rest.split([')', ' ']).next().unwrap();
            version.split('.').map(|part| part.parse().unwrap()).collect::<Vec<u32>>()
        });
        assert!(versions.max().unwrap()[..] <= OLDEST_GLIBC[..], "{symbols}");
        assert!(symbols.contains("GCC_3.0"), "it has an unwinder of its own:\n{symbols}");
    }

    // An empty root has no libc6 to depend on.
    let root = case.path("root");
    for folder in ["info", "updates"] {
        fs::create_dir_all(root.join("var/lib/dpkg").join(folder)).unwrap();
    }
    let dpkg = |words: &[&str]| {
        let mut dpkg = case.command(&["dpkg", "--force-depends,not-root,bad-path", "--log=/dev/null"]);
        succeed(dpkg.arg(format!("--root={}", root.display())).args(words))
    };
    dpkg(&["--install", &format!("package/offscope_{version}_amd64.deb")]);
    assert_traces(&case, &root.join("usr/bin/offscope"));
    for file in
        ["man/man1/offscope-run.1.gz", "bash-completion/completions/offscope", "doc/offscope/docs/usage.md"]
    {
        assert!(
            root.join("usr/share").join(file).is_file() && prefix.join("share").join(file).is_file(),
            "{file}"
        );
    }
    dpkg(&["--purge", "offscope"]);
    assert!(!root.join("usr").exists());
}
