//! Who, besides this user and root, can change what a path leads to.

use anyhow::{Context, Result, bail};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    User(u32),
    Group(u32),
    Everyone,
}

/// Each with the file or folder that lets them in.
#[derive(Default)]
pub struct Writers(Vec<(Writer, PathBuf)>);

impl Writers {
    /// `path` is absolute. Both its spelling and what its links lead to count.
    pub fn of(path: &Path) -> Result<Self> {
        let mut writers = Self::default();
        let look = path.canonicalize().and_then(|real| {
            writers.walk(path)?;
            if real == path { Ok(()) } else { writers.walk(&real) }
        });
        look.with_context(|| format!("cannot examine {}", path.display()))?;
        Ok(writers)
    }

    fn walk(&mut self, path: &Path) -> std::io::Result<()> {
        // In a container without privileges, root's files belong to nobody.
        let trusted = [0, nix::unistd::geteuid().as_raw(), Path::new("/").metadata()?.uid()];
        let mut part = PathBuf::new();
        for component in path.components() {
            part.push(component);
            let status = part.symlink_metadata()?;
            let owner = (!trusted.contains(&status.uid())).then_some(Writer::User(status.uid()));
            self.0.extend(owner.into_iter().chain(by_mode(&status)).map(|writer| (writer, part.clone())));
            // Nobody else gets past a folder that only its owner may enter.
            if status.is_dir() && status.mode() & (libc::S_IXGRP | libc::S_IXOTH) == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Fails on the first writer who is not among `allowed`.
    pub fn within(&self, allowed: &Self) -> Result<()> {
        let is_allowed =
            |writer| allowed.0.iter().any(|(other, _)| [writer, Writer::Everyone].contains(other));
        let Some((writer, part)) = self.0.iter().find(|(writer, _)| !is_allowed(*writer)) else {
            return Ok(());
        };
        let part = part.display();
        match writer {
            Writer::User(id) => bail!("{part} belongs to another user (uid {id})"),
            Writer::Group(id) => bail!("group {id} can write {part}. Take that away with chmod g-w"),
            Writer::Everyone => bail!("any user can write {part}. Take that away with chmod go-w"),
        }
    }

    pub fn are_none(&self) -> Result<()> {
        self.within(&Self::default())
    }
}

/// A link's mode means nothing, and in a sticky folder only an entry's owner can replace it. Where
/// there is an access list, the group's bits cover all that it grants.
fn by_mode(status: &Metadata) -> Option<Writer> {
    let has = |bit| status.mode() & bit != 0;
    if status.is_symlink() || (status.is_dir() && has(libc::S_ISVTX)) {
        None
    } else if has(libc::S_IWOTH) {
        Some(Writer::Everyone)
    } else {
        has(libc::S_IWGRP).then_some(Writer::Group(status.gid()))
    }
}
