//! Gets `liboffscope.so` into a program.

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, ProgramHeader};
use offscope_trace::settings;
use std::ffi::{OsStr, OsString};
use std::hash::BuildHasher;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const FILE: &str = "liboffscope.so";

/// The shim lies beside the command, or in the `lib` of its prefix.
pub fn find() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where offscope lies")?;
    let in_prefix = command.ancestors().nth(2).map(|prefix| prefix.join("lib").join(FILE));
    let found = [command.with_file_name(FILE)].into_iter().chain(in_prefix).find(|path| path.is_file());
    found.with_context(|| {
        format!(
            "{FILE} is not beside {}. Build both with `cargo build --release --workspace`",
            command.display()
        )
    })
}

pub fn inject(command: &mut Command) -> Result<()> {
    let shim = preloadable(find()?)?;
    let appended = |name: &str, item: &OsStr| match env::var_os(name).filter(|old| !old.is_empty()) {
        Some(old) => [old.as_os_str(), item].join(OsStr::new(":")),
        None => item.to_owned(),
    };
    // The user's own libraries keep their place: an allocator or sanitizer must come first.
    command.env("LD_PRELOAD", appended("LD_PRELOAD", shim.as_os_str()));
    // A shared AddressSanitizer refuses to start behind any preloaded library.
    command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    for (what, variable) in [("CUDA", settings::CUDA_INJECTION), ("NVTX", settings::NVTX_INJECTION)] {
        match env::var_os(variable).filter(|other| !other.is_empty() && !Path::new(other).ends_with(FILE)) {
            Some(other) => crate::say(&format!(
                "{what} is not traced: {variable} names another tool, {}",
                other.display()
            )),
            None => drop(command.env(variable, &shim)),
        }
    }
    Ok(())
}

/// The loader splits `LD_PRELOAD` at spaces and colons, expands `$`, and has no escape. Such a
/// path gets a link in a folder that only this user can write. The link stays for background children.
fn preloadable(shim: PathBuf) -> Result<PathBuf> {
    let is_plain =
        |path: &Path| !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte));
    if is_plain(&shim) {
        return Ok(shim);
    }
    let user = nix::unistd::geteuid().as_raw();
    let temporary =
        Some(env::temp_dir()).filter(|dir| dir.is_absolute() && is_plain(dir)).unwrap_or("/tmp".into());
    let folder = temporary.join(format!("offscope-{user}-{:x}", rustc_hash::FxBuildHasher.hash_one(&shim)));
    let link = folder.join(FILE);
    let unless_there = |result: io::Result<()>| {
        result.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
    };
    let make = || -> Result<()> {
        unless_there(fs::DirBuilder::new().mode(0o700).create(&folder))?;
        let made = folder.symlink_metadata()?;
        ensure!(
            made.is_dir() && made.uid() == user && made.mode() & 0o022 == 0,
            "another user could change it"
        );
        unless_there(std::os::unix::fs::symlink(&shim, &link))?;
        ensure!(fs::read_link(&link)? == shim, "it holds another library");
        Ok(())
    };
    make().with_context(|| {
        format!(
            "{} cannot be preloaded by that path, and {} cannot hold a link to it",
            shim.display(),
            folder.display()
        )
    })?;
    Ok(link)
}

/// Why the loader ignores `LD_PRELOAD` for this program, if it does.
pub fn obstacle(program: &OsString) -> Option<String> {
    let path = if Path::new(program).components().count() > 1 { program.into() } else { on_path(program)? };
    let file = fs::File::open(&path).ok()?;
    let status = file.metadata().ok()?;
    let changes_identity = (status.mode() & libc::S_ISUID != 0
        && status.uid() != nix::unistd::getuid().as_raw())
        || (status.mode() & libc::S_ISGID != 0 && status.gid() != nix::unistd::getgid().as_raw());
    if changes_identity {
        return Some(
            "is setuid or setgid, so the loader ignores LD_PRELOAD. Trace a copy without that bit".into(),
        );
    }
    let cache = object::ReadCache::new(file);
    let elf = ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
    let has_loader =
        elf.elf_program_headers().iter().any(|header| header.p_type(elf.endian()) == object::elf::PT_INTERP);
    (!has_loader)
        .then(|| "is linked statically, so nothing can be loaded into it. Link it dynamically".into())
}

pub fn on_path(program: &OsStr) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
