//! Gets the shim into a program.

use crate::shim;
use anyhow::Result;
use object::read::elf::{ElfFile64, ProgramHeader};
use offscope_trace::settings;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub fn inject(command: &mut Command) -> Result<()> {
    let shim = shim::path()?;
    let appended = |name: &str, item: &OsStr| match env::var_os(name).filter(|old| !old.is_empty()) {
        Some(old) => [old.as_os_str(), item].join(OsStr::new(":")),
        None => item.to_owned(),
    };
    // The user's own libraries keep their place: an allocator or sanitizer must come first.
    command.env("LD_PRELOAD", appended("LD_PRELOAD", shim.as_os_str()));
    // A shared AddressSanitizer refuses to start behind any preloaded library.
    command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    // A library's constructor may use OpenCL before the shim's own has run.
    command.envs(settings::opencl_layers(&shim).map(|layers| (settings::OPENCL_LAYERS, layers)));
    for (what, variable) in [("CUDA", settings::CUDA_INJECTION), ("NVTX", settings::NVTX_INJECTION)] {
        match env::var_os(variable)
            .filter(|other| !other.is_empty() && !Path::new(other).ends_with(shim::FILE))
        {
            Some(other) => crate::say(&format!(
                "{what} is not traced: {variable} names another tool, {}",
                other.display()
            )),
            None => drop(command.env(variable, &shim)),
        }
    }
    Ok(())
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
