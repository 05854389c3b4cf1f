//! The rules for loading a vendor's library that was found by searching.
//!
//! A search guesses at places. Code must not come from one where any user could have put it, nor
//! from wherever the program happens to run.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const ANYONE_WRITES: u32 = 0o002;

#[derive(Debug, thiserror::Error)]
#[error("{} cannot be loaded: {reason}", path.display())]
pub struct Error {
    path: PathBuf,
    reason: String,
}

impl Error {
    /// The loader's own words are the source of libloading's error.
    pub fn of_loader(path: &Path, error: &dyn std::error::Error) -> Self {
        Self { path: path.to_owned(), reason: error.source().unwrap_or(error).to_string() }
    }
}

/// The absolute paths that an environment variable lists.
pub fn folders_in(variable: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(variable).unwrap_or_default();
    std::env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}

/// The file that the user names with a variable: by itself, or as the first of `files` in a folder.
pub fn named_by(variable: &str, files: &[impl AsRef<Path>]) -> Option<PathBuf> {
    let named = PathBuf::from(std::env::var_os(variable).filter(|value| !value.is_empty())?);
    let file = first_in(&named, files).unwrap_or(named);
    // A bare name is the loader's to find.
    Some(if file.components().count() > 1 { std::path::absolute(&file).unwrap_or(file) } else { file })
}

pub fn first_in(folder: &Path, files: &[impl AsRef<Path>]) -> Option<PathBuf> {
    files.iter().map(|file| folder.join(file)).find(|path| path.exists())
}

/// Refuses a file that is not safe to load unasked. `variable` is how the user can ask for it.
pub fn check(path: &Path, variable: &str) -> Result<(), Error> {
    let reason = match path.metadata() {
        _ if path.is_relative() => "its place depends on the current folder".into(),
        Err(error) => error.to_string(),
        Ok(file) if file.mode() & ANYONE_WRITES != 0 => "any user can write to it".into(),
        Ok(_) => match open_folder(path) {
            Some(folder) => format!("any user can write to {}", folder.display()),
            None => return Ok(()),
        },
    };
    let reason = format!("{reason}. If you trust the file, name it in {variable}");
    Err(Error { path: path.to_owned(), reason })
}

/// A folder on the way to an existing file in which a stranger could have made the next step.
fn open_folder(path: &Path) -> Option<PathBuf> {
    // SAFETY: the call has no arguments, and cannot fail.
    let trusted = [0, unsafe { libc::geteuid() }];
    path.ancestors().find_map(|step| {
        let folder = step.parent()?;
        let is_safe = folder.metadata().is_ok_and(|folder| {
            // In a folder such as /tmp, only the owner of an entry can replace it.
            let is_ours = || step.symlink_metadata().is_ok_and(|entry| trusted.contains(&entry.uid()));
            folder.mode() & ANYONE_WRITES == 0 || (folder.mode() & libc::S_ISVTX != 0 && is_ours())
        });
        if is_safe { open_folder(&folder.join(step.read_link().ok()?)) } else { Some(folder.to_owned()) }
    })
}
