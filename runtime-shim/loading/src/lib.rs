//! The rules for loading code that was found by searching: a vendor's library, the shim or the viewer.
//!
//! A search guesses at places. Code must not come from one where any user could have put it, nor
//! from wherever the program happens to run.

mod writers;

use std::path::{Path, PathBuf};
pub use writers::{Opening, Writers};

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
    let reason = match Writers::of(path).map(|writers| writers.are_no_strangers()) {
        _ if path.is_relative() => "its place depends on the current folder".into(),
        Err(error) => error.to_string(),
        Ok(Err(opening)) => opening.to_string(),
        Ok(Ok(())) => return Ok(()),
    };
    let reason = format!("{reason}. If you trust the file, name it in {variable}");
    Err(Error { path: path.to_owned(), reason })
}
