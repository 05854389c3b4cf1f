//! Finds `liboffscope.so`, at a path that the loader takes and that no other user can write.

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use offscope_loading::Writers;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub const FILE: &str = "liboffscope.so";

/// Empty where the shim is a file of its own.
static CARRIED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/carried.so"));

pub fn print() -> Result<()> {
    let line = [path()?.as_os_str().as_encoded_bytes(), b"\n"].concat();
    std::io::stdout().write_all(&line).context("cannot write")
}

pub fn path() -> Result<PathBuf> {
    if !CARRIED.is_empty() {
        return private_copy(CARRIED);
    }
    let command = env::current_exe().context("cannot tell where offscope lies")?;
    let installed = installed(&command)?;
    let writers = Writers::of(&installed)?;
    if is_plain(&installed) && writers.are_none().is_ok() {
        return Ok(installed);
    }
    // The user has already trusted whoever could have replaced the command.
    writers
        .within(&Writers::of(&command)?)
        .with_context(|| format!("{} is not loaded", installed.display()))?;
    private_copy(&fs::read(&installed).with_context(|| format!("cannot read {}", installed.display()))?)
}

/// Beside the command, or in the `lib` of its prefix.
fn installed(command: &Path) -> Result<PathBuf> {
    let in_prefix = command.ancestors().nth(2).map(|prefix| prefix.join("lib").join(FILE));
    let found = [command.with_file_name(FILE)].into_iter().chain(in_prefix).find(|path| path.is_file());
    found.with_context(|| {
        format!(
            "{FILE} is neither beside {} nor in ../lib. Install both, or build both with `cargo build --release --workspace`",
            command.display()
        )
    })
}

/// The loader splits `LD_PRELOAD` at spaces and colons, expands `$`, and has no escape.
fn is_plain(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte))
}

/// The cache comes first, because a job's other hosts see it too. The copy stays for background children.
fn private_copy(library: &[u8]) -> Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let own = format!("offscope-{}", nix::unistd::geteuid());
    let temporary = absolute("TMPDIR").into_iter().chain(["/tmp".into()]).map(|folder| folder.join(&own));
    let mut reasons = Vec::new();
    for folder in cache.map(|cache| cache.join("offscope")).into_iter().chain(temporary) {
        match keep(library, &folder) {
            Ok(copy) => return Ok(copy),
            Err(error) => reasons.push(format!("{}: {error:#}", folder.display())),
        }
    }
    Err(anyhow!(
        "no folder can hold a private copy of {FILE} ({}). Set XDG_CACHE_HOME to one that can",
        reasons.join("; ")
    ))
}

fn keep(library: &[u8], folder: &Path) -> Result<PathBuf> {
    ensure!(is_plain(folder), "LD_PRELOAD cannot name a path with a space, colon or $");
    // Before anything is made: under sudo, the home may be another user's.
    Writers::of(folder.ancestors().find(|part| part.exists()).unwrap_or(folder))?.are_none()?;
    let make = |folder: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    make(folder)?;
    Writers::of(folder)?.are_none()?;
    let folder =
        &folder.join(format!("{}-{:016x}", secret(folder)?.display(), offscope_trace::xxh3_64(library)));
    make(folder)?;
    ensure!(!statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
    let copy = folder.join(FILE);
    if !fs::read(&copy).is_ok_and(|kept| kept == library) {
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        partial.write_all(library)?;
        // Of ranks that start together the first wins: NFS would take a replaced file from those that have loaded it.
        if let Err(refused) = partial.persist_noclobber(&copy)
            && !fs::read(&copy).is_ok_and(|kept| kept == library)
        {
            refused.file.persist(&copy)?;
        }
    }
    Writers::of(&copy)?.are_none()?;
    Ok(copy)
}

/// A launcher passes the path on to hosts that may have another `/tmp`. Nobody there must be able to guess it.
fn secret(folder: &Path) -> std::io::Result<PathBuf> {
    let link = folder.join("secret");
    link.read_link().or_else(|_| {
        // Of several that try, one succeeds.
        let made = std::os::unix::fs::symlink(format!("{:016x}", RandomState::new().hash_one(0)), &link);
        link.read_link().map_err(|unread| made.err().unwrap_or(unread))
    })
}
