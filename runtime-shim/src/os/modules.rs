//! The executable and libraries that are loaded, and the calls that they make.
//!
//! This uses `dl_iterate_phdr` alone. `dladdr` waits for any `dlopen` in progress, whose
//! constructors may in turn be waiting for the calling thread.

pub mod exports;

use super::manners::Unnoticed;
use crate::guard::{attempt, panic_point};
use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;
use std::ffi::{CStr, OsStr, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loaded {
    /// As the loader knows it: empty for the executable.
    pub name: PathBuf,
    pub base: usize,
    pub build_id: Option<Vec<u8>>,
    readable: Vec<Range<usize>>,
}

impl Loaded {
    pub fn is_named(&self, prefix: &str) -> bool {
        self.name.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Where the file lies. A relative name was meant for a directory that the program may have left.
    pub fn path(&self) -> PathBuf {
        let mapped = || {
            let maps = std::fs::read("/proc/self/maps").ok()?;
            let start = format!("{:08x}-", self.readable.first()?.start & !0xfff);
            let line = maps.split(|byte| *byte == b'\n').find(|line| line.starts_with(start.as_bytes()))?;
            Some(OsStr::from_bytes(&line[line.iter().position(|byte| *byte == b'/')?..]).into())
        };
        Some(self.name.clone())
            .filter(|name| name.is_absolute())
            .or_else(mapped)
            .unwrap_or_else(|| self.name.clone())
    }

    pub fn any_address(&self) -> Option<usize> {
        Some(self.readable.first()?.start)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.readable.iter().any(|segment| segment.contains(&address))
    }

    /// The readable segment that holds an address.
    pub fn segment(&self, address: usize) -> Option<Range<usize>> {
        self.readable.iter().find(|segment| segment.contains(&address)).cloned()
    }

    fn read<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let inside = |segment: &Range<usize>| segment.contains(&address) && N <= segment.end - address;
        // SAFETY: the bytes lie in a readable segment of code that is running, and so is loaded.
        self.readable.iter().any(inside).then(|| unsafe { (address as *const [u8; N]).read_volatile() })
    }

    /// The function called by the instruction that ends at `return_address`, where its bytes tell.
    pub fn callee(&self, return_address: usize) -> Option<usize> {
        let relative =
            |end: usize| Some(end.wrapping_add_signed(i32::from_le_bytes(self.read(end - 4)?) as isize));
        let through_table = |end: usize| Some(usize::from_le_bytes(self.read(relative(end)?)?));
        let target = match self.read(return_address.checked_sub(6)?)? {
            [_, 0xe8] => relative(return_address)?,
            [0xff, 0x15] => return through_table(return_address),
            _ => return None,
        };
        // An entry of the procedure linkage table, after any `endbr64`, `bnd` or load of its index.
        match self.read::<12>(target)? {
            [0xff, 0x25, ..] => through_table(target + 6),
            [0xf2, 0xff, 0x25, ..] => through_table(target + 7),
            [0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0x25, ..] => through_table(target + 10),
            [0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, ..] => through_table(target + 11),
            [0x41, 0xbb, _, _, _, _, 0xff, 0x25, ..] => through_table(target + 12),
            _ => Some(target),
        }
    }
}

pub fn containing(address: usize) -> Option<Loaded> {
    let mut found = None;
    attempt(|| {
        each(|info, headers| {
            if segments(info, headers, libc::PT_LOAD).any(|(range, _)| range.contains(&address)) {
                found = Some(describe(info, headers));
            }
            found.is_some()
        })
    });
    found
}

pub fn all() -> Vec<Loaded> {
    let mut all = Vec::new();
    attempt(|| {
        each(|info, headers| {
            all.push(describe(info, headers));
            false
        })
    });
    all
}

pub fn ours() -> Option<Loaded> {
    containing(ours as *const () as usize)
}

pub fn is_ours(address: usize) -> bool {
    ours().is_some_and(|module| module.contains(address))
}

type Headers = [libc::Elf64_Phdr];

fn segments<'a>(
    info: &libc::dl_phdr_info,
    headers: &'a Headers,
    kind: u32,
) -> impl Iterator<Item = (Range<usize>, u64)> + use<'a> {
    let base = info.dlpi_addr;
    headers.iter().filter(move |header| header.p_type == kind && header.p_flags & libc::PF_R != 0).map(
        move |header| {
            let start = base.wrapping_add(header.p_vaddr) as usize;
            (start..start + header.p_memsz as usize, header.p_align)
        },
    )
}

fn describe(info: &libc::dl_phdr_info, headers: &Headers) -> Loaded {
    panic_point();
    let readable: Vec<_> = segments(info, headers, libc::PT_LOAD).map(|(range, _)| range).collect();
    let is_mapped =
        |range: &Range<usize>| readable.iter().any(|load| load.start <= range.start && range.end <= load.end);
    let build_id = segments(info, headers, libc::PT_NOTE).filter(|(range, _)| is_mapped(range)).find_map(
        |(range, align)| {
            // SAFETY: the notes are mapped, and the loader's lock keeps them so.
            let bytes = unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
            let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(NativeEndian, align, bytes).ok()?;
            let id = notes
                .map_while(Result::ok)
                .find(|note| note.name() == ELF_NOTE_GNU && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
            Some(id.desc().to_vec())
        },
    );
    // SAFETY: the loader's name for a module is a C string.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes()).into();
    Loaded { name, base: info.dlpi_addr as usize, build_id, readable }
}

/// Visits modules until `visit` returns true.
fn each(mut visit: impl FnMut(&libc::dl_phdr_info, &Headers) -> bool) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info, &Headers) -> bool;
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> i32 {
        // SAFETY: the loader passes a module with that many headers, and our own pointer.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            // A panic cannot unwind through the loader.
            attempt(|| (*visit.cast::<Visit>())(&*info, headers)).map_or(PANICKED, i32::from)
        }
    }
    const PANICKED: i32 = -1;
    let (_unnoticed, mut visit) = (Unnoticed::new(), &mut visit as Visit);
    hold_off();
    // SAFETY: `step` gets the closure back under its own type.
    let last = unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
    allow();
    if last == PANICKED {
        std::panic::resume_unwind(Box::new(()));
    }
}

static VISITING: AtomicBool = AtomicBool::new(false);

/// Waits until no thread is visiting modules, and keeps it so. A child forked in the middle of a
/// visit would inherit the loader's lock, held for ever.
pub extern "C" fn hold_off() {
    while VISITING.swap(true, Ordering::Acquire) {
        std::thread::yield_now();
    }
}

pub extern "C" fn allow() {
    VISITING.store(false, Ordering::Release);
}
