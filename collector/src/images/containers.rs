//! Finds the device images in a file. Of a program, only the sections that hold them are read.

use super::Problem;
use object::elf::{EM_AMDGPU, EM_CUDA, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, ReadRef};
use offscope_device_code::word;

const OFFLOAD_MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
const GCC_MODULE: &[u8] = b"// BEGIN PREAMBLE";
/// PTX may begin with a licence.
const SNIFFED_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Elf,
    Ptx,
    SpirV,
    FatBinary,
    Bitcode,
    /// LLVM's `OffloadBinary`.
    Offload,
    /// HIP's container.
    Bundle,
    Archive,
    Unknown,
}

pub fn format(head: &[u8]) -> Format {
    match head {
        [0x7f, b'E', b'L', b'F', ..] => Format::Elf,
        [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] => Format::SpirV,
        [0x50, 0xed, 0x55, 0xba, ..] => Format::FatBinary,
        [b'B', b'C', 0xc0, 0xde, ..] => Format::Bitcode,
        _ if head.starts_with(OFFLOAD_MAGIC) => Format::Offload,
        _ if head.starts_with(BUNDLE_MAGIC) || head.starts_with(COMPRESSED_BUNDLE_MAGIC) => Format::Bundle,
        _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => Format::Archive,
        _ if super::ptx::begins(&head[..head.len().min(SNIFFED_BYTES as usize)]) => Format::Ptx,
        _ => Format::Unknown,
    }
}

#[derive(Default)]
pub struct Parts<'a> {
    pub images: Vec<&'a [u8]>,
    /// PTX that the driver links into one image.
    pub gcc_modules: Vec<&'a [u8]>,
    pub has_fat_binary: bool,
    /// Why some device code is not among these.
    pub left_out: Vec<String>,
}

pub fn parts<'a>(file: impl ReadRef<'a>) -> Result<Parts<'a>, Problem> {
    let refuse = |reason: &str| Err(Problem::Unsupported(reason.into()));
    let unreadable = |()| Problem::damaged("reading it failed");
    let size = file.len().map_err(unreadable)?;
    let head = file.read_bytes_at(0, size.min(SNIFFED_BYTES)).map_err(unreadable)?;
    let whole = || file.read_bytes_at(0, size).map_err(unreadable);
    let is_for_gpu =
        word(head, 16).is_some_and(|fields| [EM_CUDA, EM_AMDGPU].contains(&((fields >> 16) as u16)));
    let mut parts = Parts::default();
    match format(head) {
        _ if size == 0 => return refuse("it is empty"),
        Format::Elf if !is_for_gpu => parts.add_program(file, head)?,
        Format::Elf | Format::Ptx | Format::SpirV | Format::Bitcode => parts.images.push(whole()?),
        Format::FatBinary => parts.has_fat_binary = true,
        Format::Offload => parts.add_offloaded(whole()?)?,
        Format::Bundle => parts.add_bundles(whole()?)?,
        Format::Archive => return refuse("it is a static library. Inspect a program that is linked with it"),
        Format::Unknown => {
            return refuse(
                "it is no ELF program or library, cubin, fat binary, PTX, AMDGPU code object or SPIR-V",
            );
        }
    }
    Ok(parts)
}

impl<'a> Parts<'a> {
    fn add_program(&mut self, file: impl ReadRef<'a>, head: &[u8]) -> Result<(), Problem> {
        if head.get(4..6).is_some_and(|class| class != [2, 1]) {
            return Err(Problem::Unsupported("only 64-bit little-endian ELF is read".into()));
        }
        let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
        let section = |name: &str| sections.section_by_name(Le, name.as_bytes()).map(|(_, section)| section);
        let data = |name| section(name).map_or(Ok(&[][..]), |section| section.data(Le, file));
        self.add_offloaded(data(".llvm.offloading")?)?;
        // From the parts that were linked on their own, with -r.
        self.add_offloaded(data(".llvm.offloading.relocatable")?)?;
        self.add_bundles(data(".hip_fatbin")?)?;
        self.has_fat_binary = section(".nv_fatbin").or(section("__nv_relfatbin")).is_some();
        if section(".gnu.offload_funcs").is_some_and(|table| table.sh_size(Le) > 0) {
            let strings = data(".rodata")?.split(|byte| *byte == 0);
            self.gcc_modules
                .extend(strings.filter_map(|text| Some(&text[memchr::memmem::find(text, GCC_MODULE)?..])));
            if self.gcc_modules.is_empty() {
                self.left_out
                    .push("GCC's target regions in it have no PTX. Link it with -foffload=nvptx-none".into());
            }
        }
        if self.images.is_empty()
            && self.gcc_modules.is_empty()
            && !self.has_fat_binary
            && self.left_out.is_empty()
        {
            return Err(Problem::Unsupported(
                "it holds no device code. OpenMP needs --offload-arch, -fopenmp-targets or -foffload for that. \
                 Kernels in a library that it loads are shown by inspecting the library"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Each has the magic, a version of 32 bits, and then in 64 bits its size and the offset of its
    /// entry. The entry has the image's offset at 24 and its size at 32. Zeros pad them.
    fn add_offloaded(&mut self, mut rest: &'a [u8]) -> Result<(), Problem> {
        while let Some(start) = rest.iter().position(|byte| *byte != 0) {
            let bytes = &rest[start..];
            if let Some(version @ 2..) = word(bytes, 4).filter(|_| bytes.starts_with(OFFLOAD_MAGIC)) {
                self.left_out
                    .push(format!("its LLVM offload images have version {version}, and only 1 is read"));
                break;
            }
            let split = || {
                let (own, after) = bytes.split_at_checked(long(bytes.strip_prefix(OFFLOAD_MAGIC)?, 4)?)?;
                let entry = own.get(long(own, 16)?..)?;
                Some((own.get(long(entry, 24)?..)?.get(..long(entry, 32)?)?, after))
            };
            let image;
            (image, rest) = split().ok_or_else(|| Problem::damaged("an LLVM offload image is not whole"))?;
            self.images.push(image);
        }
        Ok(())
    }

    /// After the magic come the number of entries, and for each the image's offset and size and the
    /// length of the target's name, all in 64 bits, and that name. Zeros pad them.
    fn add_bundles(&mut self, mut rest: &'a [u8]) -> Result<(), Problem> {
        while let Some(start) = rest.iter().position(|byte| *byte != 0) {
            let bytes = &rest[start..];
            if bytes.starts_with(COMPRESSED_BUNDLE_MAGIC) {
                self.left_out.push("its HIP code is compressed. Build it with --no-offload-compress".into());
                break;
            }
            let mut read = || {
                let (mut at, mut end) = (BUNDLE_MAGIC.len() + 8, 0);
                for _ in 0..long(bytes.strip_prefix(BUNDLE_MAGIC)?, 0)? {
                    let entry = bytes.get(at..)?;
                    let (offset, size) = (long(entry, 0)?, long(entry, 8)?);
                    at = at.checked_add(24)?.checked_add(long(entry, 16)?)?;
                    // The host's entry is empty. Images that overlap would be read many times.
                    if size > 0 {
                        self.images.push(bytes.get(offset..).filter(|_| offset >= end)?.get(..size)?);
                        end = offset + size;
                    }
                }
                bytes.get(at.max(end)..)
            };
            rest = read().ok_or_else(|| Problem::damaged("a bundle of HIP code is not whole"))?;
        }
        Ok(())
    }
}

fn long(bytes: &[u8], at: usize) -> Option<usize> {
    u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?).try_into().ok()
}
