//! Who, besides this user and root, can change what a path leads to.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Writer {
    User(u32),
    Group(u32),
    Everyone,
}

/// Someone who can write, and the file or folder that lets them.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.describe())]
pub struct Opening {
    writer: Writer,
    part: PathBuf,
    /// It lies in a folder such as /tmp, where anyone could have made it.
    is_in_public: bool,
}

impl Opening {
    fn describe(&self) -> String {
        let part = self.part.display();
        match self.writer {
            Writer::User(id) => format!("{part} belongs to another user (uid {id})"),
            Writer::Group(id) => format!("group {id} can write to {part} (chmod g-w takes that away)"),
            Writer::Everyone => format!("any user can write to {part} (chmod go-w takes that away)"),
        }
    }
}

#[derive(Default)]
pub struct Writers(Vec<Opening>);

impl Writers {
    /// `path` is absolute. Each link on the way counts, and all that it leads through.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut writers = Self::default();
        // The kernel refuses a loop of links here.
        let look = path.metadata().and_then(|_| writers.walk(PathBuf::new(), path));
        look.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot examine {}: {error}", path.display()))
        })?;
        Ok(writers)
    }

    /// Returns where `path` leads from `place`, which has no links.
    fn walk(&mut self, mut place: PathBuf, path: &Path) -> io::Result<PathBuf> {
        for component in path.components() {
            if component == Component::ParentDir {
                place.pop();
                continue;
            }
            let folder = place.clone();
            place.push(component);
            let status = place.symlink_metadata()?;
            self.note(&place, &status)?;
            if status.is_symlink() {
                place = self.walk(folder, &place.read_link()?)?;
            }
        }
        Ok(place)
    }

    fn note(&mut self, part: &Path, status: &Metadata) -> io::Result<()> {
        // SAFETY: the call has no arguments, and cannot fail.
        let is_ours = [0, unsafe { libc::geteuid() }].contains(&status.uid());
        // In a container without privileges, root's files belong to nobody.
        let is_trusted = is_ours || status.uid() == Path::new("/").metadata()?.uid();
        let writers = [(!is_trusted).then_some(Writer::User(status.uid())), by_mode(status)];
        if writers == [None; 2] {
            return Ok(());
        }
        let folders = part.ancestors().skip(1).map(|folder| Ok(folder.metadata()?.mode()));
        let folders = folders.collect::<io::Result<Vec<_>>>()?;
        // Nobody else gets past a folder that only its owner may enter.
        if folders.iter().all(|mode| mode & (libc::S_IXGRP | libc::S_IXOTH) != 0) {
            let is_in_public = folders.first().is_some_and(|mode| mode & libc::S_IWOTH != 0);
            let opening = |writer| Opening { writer, part: part.into(), is_in_public };
            self.0.extend(writers.into_iter().flatten().map(opening));
        }
        Ok(())
    }

    /// Fails on the first writer who is not among `allowed`.
    pub fn within(&self, allowed: &Self) -> Result<(), Opening> {
        self.refuse(|opening| {
            !allowed.0.iter().any(|other| [opening.writer, Writer::Everyone].contains(&other.writer))
        })
    }

    pub fn are_none(&self) -> Result<(), Opening> {
        self.refuse(|_| true)
    }

    /// A group or a service account may keep a toolkit.
    pub(crate) fn are_no_strangers(&self) -> Result<(), Opening> {
        self.refuse(|opening| match opening.writer {
            Writer::User(_) => opening.is_in_public,
            Writer::Group(_) => false,
            Writer::Everyone => true,
        })
    }

    fn refuse(&self, is_bad: impl Fn(&Opening) -> bool) -> Result<(), Opening> {
        self.0.iter().find(|opening| is_bad(opening)).cloned().map_or(Ok(()), Err)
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
