//! The file of an export, which appears under its name only when it is whole.

use crate::run::Run;
use std::fs::File;
use std::io::{Error, Result};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Dropped before it is kept, it leaves nothing behind.
pub struct Destination {
    partial: NamedTempFile,
    path: PathBuf,
}

/// A file that gets its name later, with the permissions that any new file would have.
pub(crate) fn partial_in(folder: &Path) -> Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix("offscope-")
        .suffix(".partial")
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)
}

impl Destination {
    pub fn new(run: &Run, path: &Path) -> Result<Self> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let is_plain = (path.is_file() || path.symlink_metadata().is_err())
            && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let folder = path.parent().filter(|_| is_plain).ok_or(Error::other("it is not a plain file"))?;
        if run.holds(&path) {
            return Err(Error::other("it is part of the trace"));
        }
        Ok(Self { partial: partial_in(folder)?, path })
    }

    pub fn partial_path(&self) -> &Path {
        self.partial.path()
    }

    pub fn file(&self) -> &File {
        self.partial.as_file()
    }

    pub fn keep(self) -> Result<()> {
        self.file().sync_all()?;
        self.partial.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}
