//! What the ids in events stand for, and what else a process says of itself.
//!
//! Each definition is one line of JSON. Their order does not matter. Readers ignore fields that
//! they do not know, so that a field can be added within a format version.

use crate::compiled::Facts;
use crate::folder::Job;
use crate::phases::RangeId;
use crate::units::{Bytes, DeviceId, ModuleId, NameId, Nanos, SiteId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    Process(Process),
    Name(NameId, String),
    /// The name is of a buffer, which goes by the line that made it.
    NamedAfter(NameId, SiteId),
    Module(ModuleId, Module),
    Site(SiteId, Site),
    Device(DeviceId, Device),
    /// Two runtimes number one device. The second knows more about it.
    SameDevice(DeviceId, DeviceId),
    /// What a loaded image says of the kernel with this symbol. Several images may have one.
    Compiled(NameId, Box<Facts>),
    /// What tells a device from the others of its host, however a process numbers them.
    Identity(DeviceId, String),
    Notice(Notice),
    /// The threads of kernels on a CPU were sampled, though they may have run too briefly for any sample.
    Sampled,
    /// Some events are [phases](crate::phases).
    Phases,
    /// A range, the one around it, and its name.
    Range(RangeId, RangeId, String),
    /// The process called `exit`, and everything it recorded is in the chunks.
    End(End),
}

impl Definition {
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("definitions have no maps");
        line.push(b'\n');
        line
    }

    /// `None` where the line is none, or tells of an impossible time.
    pub fn from_line(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok().filter(|definition| match definition {
            Self::Process(Process { started: at, .. }) | Self::End(End { at, .. }) => {
                *at <= crate::limits::LAST_MOMENT
            }
            _ => true,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
    #[serde(default)]
    pub job: Job,
    /// The executable. Arguments are not kept.
    pub program: String,
    /// When the shim was loaded, or the process forked.
    pub started: Nanos,
    /// What timing and encoding one event took on this machine.
    pub event_cost: Nanos,
}

/// A file of code as it was during the run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    /// From the loaded code.
    pub build_id: Option<Vec<u8>>,
    /// Identifies a file that has no build id.
    pub stamp: Option<FileStamp>,
    /// The code is a device image, whose own file lies at these addresses of that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<std::ops::Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    pub size: Bytes,
    pub modified: Nanos,
}

impl FileStamp {
    pub fn of(path: &std::path::Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let modified = metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some(Self { size: Bytes(metadata.len()), modified: Nanos(modified.as_nanos() as u64) })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The construct or function called, such as `target update` or `cuMemcpyHtoD`.
    pub api: String,
    /// The location that the compiler handed to the runtime.
    pub source: Option<Source>,
    /// The calling code, innermost first. The entry of the function that a frame called may stand
    /// before that frame.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// Empty where the compiler gives only the line.
    pub file: String,
    pub function: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub module: ModuleId,
    /// As the module's own symbols count addresses.
    pub address: u64,
    /// The address lies in the calling instruction. After a tail call it does not: it tells the
    /// function, and its line would be wrong.
    pub at_call: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub limits: Option<Limits>,
}

/// What bounds a GPU's occupancy. All but the first are for one multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub multiprocessors: u32,
    pub warp_size: u32,
    pub threads: u32,
    pub blocks: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    /// Shared memory that the driver adds to each block.
    pub reserved_shared_bytes: u32,
}

/// Something that the user must know to read the trace rightly.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    pub unseen: Unseen,
}

/// What may have happened without being recorded. Each takes in those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unseen {
    #[default]
    Nothing,
    /// Worth telling only of a process that seems to have moved no data at all.
    Migrations,
    Transfers,
    KernelsAndTransfers,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Nanos,
    pub status: i32,
    pub lost_events: u64,
}
