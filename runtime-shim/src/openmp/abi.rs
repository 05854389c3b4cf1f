//! What clang and libomptarget agree on, as of LLVM 19 to 22.

use offscope_trace::definition::Source;
use offscope_trace::event::MapType;
use offscope_trace::names;
use std::ffi::{CStr, c_char};

macro_rules! entries {
    ($($variant:ident: $symbol:literal $(as $label:literal)?,)*) => {
        /// A function of the runtime that we interpose or call.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Entry { $($variant,)* }

        impl Entry {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn symbol(self) -> &'static CStr {
                match self { $(Self::$variant => $symbol,)* }
            }

            /// What the programmer wrote.
            pub fn label(self) -> String {
                match self { $(Self::$variant => [$(($label).into(),)? $symbol.to_string_lossy()][0].to_string(),)* }
            }
        }
    };
}

entries! {
    Register: c"__tgt_register_lib",
    Unregister: c"__tgt_unregister_lib",
    Kernel: c"__tgt_target_kernel" as "target",
    DataBegin: c"__tgt_target_data_begin_mapper" as "target data (enter)",
    DataEnd: c"__tgt_target_data_end_mapper" as "target data (exit)",
    Update: c"__tgt_target_data_update_mapper" as "target update",
    DataBeginNowait: c"__tgt_target_data_begin_nowait_mapper" as "target enter data nowait",
    DataEndNowait: c"__tgt_target_data_end_nowait_mapper" as "target exit data nowait",
    UpdateNowait: c"__tgt_target_data_update_nowait_mapper" as "target update nowait",
    PushComponent: c"__tgt_push_mapper_component",
    TargetTask: c"__kmpc_omp_target_task_alloc",
    Task: c"__kmpc_omp_task",
    TaskWithDependences: c"__kmpc_omp_task_with_deps",
    Taskloop: c"__kmpc_taskloop",
    StrictTaskloop: c"__kmpc_taskloop_5",
    Taskwait: c"__kmpc_omp_taskwait" as "taskwait",
    Taskgroup: c"__kmpc_end_taskgroup" as "taskgroup",
    Depend: c"__kmpc_omp_taskwait_deps_51" as "taskwait depend",
    OlderDepend: c"__kmpc_omp_wait_deps" as "taskwait depend",
    DeviceCount: c"omp_get_num_devices",
    MappedPointer: c"omp_get_mapped_ptr",
    Alloc: c"omp_target_alloc",
    Free: c"omp_target_free",
    Memcpy: c"omp_target_memcpy",
    MemcpyAsync: c"omp_target_memcpy_async",
    MemcpyRect: c"omp_target_memcpy_rect",
    MemcpyRectAsync: c"omp_target_memcpy_rect_async",
    Memset: c"omp_target_memset",
    MemsetAsync: c"omp_target_memset_async",
}

/// `ident_t`.
#[repr(C)]
pub struct Ident {
    flags: [i32; 4],
    pub source: *const c_char,
}

/// The clauses of a construct, as parallel arrays. `names` is null without debug information.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arrays {
    pub bases: *const usize,
    pub begins: *const usize,
    pub sizes: *const u64,
    pub types: *const u64,
    pub names: *const *const c_char,
    /// Null where no clause has a mapper.
    pub mappers: *const usize,
}

/// The start of `KernelArgsTy`, in the versions listed.
#[repr(C)]
pub struct KernelArgs {
    pub version: u32,
    pub count: u32,
    pub arrays: Arrays,
    pub trip_count: u64,
}

pub const KERNEL_ARGS_VERSIONS: std::ops::RangeInclusive<u32> = 1..=4;

/// `__tgt_bin_desc`.
#[repr(C)]
pub struct Descriptor {
    image_count: i32,
    images: *const u8,
    entries: *const u64,
    entries_end: *const u64,
}

pub struct OffloadEntry {
    pub address: usize,
    pub name: *const c_char,
    /// The program has `requires unified_shared_memory`.
    pub requires_unified_memory: bool,
}

impl Descriptor {
    /// The kernels, variables and requirements of a module. `None` for a layout that we do not know.
    ///
    /// # Safety
    /// The descriptor is the compiler's.
    pub unsafe fn entries(&self) -> Option<Vec<OffloadEntry>> {
        const REQUIRES: u32 = 0x10;
        const OPENMP: u16 = 1;
        const UNIFIED_SHARED_MEMORY: u64 = 0x8;
        if self.entries == self.entries_end {
            return Some(Vec::new());
        }
        let length = (self.entries_end as usize).checked_sub(self.entries as usize)? / 8;
        // SAFETY: the two pointers bound the table.
        let words = unsafe { std::slice::from_raw_parts(self.entries, length) };
        let entry = |address: u64, name: u64, flags: u64, data: u64| OffloadEntry {
            address: address as usize,
            name: name as *const c_char,
            requires_unified_memory: flags as u32 == REQUIRES && data & UNIFIED_SHARED_MEMORY != 0,
        };
        // Since LLVM 20 an entry starts with a zero and a version, where it had its address and name.
        match (words, words.as_chunks::<7>(), words.as_chunks::<4>()) {
            ([0, kind, ..], (entries, []), _) if *kind as u16 == 1 => Some(
                entries
                    .iter()
                    // CUDA and HIP share the table, and mean other things by its flags.
                    .filter(|[_, kind, ..]| (kind >> 16) as u16 == OPENMP)
                    .map(|&[_, kind, address, name, _, data, _]| entry(address, name, kind >> 32, data))
                    .collect(),
            ),
            ([address, _, size, flags, ..], _, (entries, []))
                if *address != 0 || (*size == 0 && *flags as u32 == REQUIRES) =>
            {
                Some(
                    entries
                        .iter()
                        .map(|&[address, name, _, flags]| entry(address, name, flags, flags >> 32))
                        .collect(),
                )
            }
            _ => None,
        }
    }
}

pub mod map {
    pub const TO: u64 = 0x1;
    pub const FROM: u64 = 0x2;
    pub const ALWAYS: u64 = 0x4;
    pub const DELETE: u64 = 0x8;
    pub const POINTER_AND_OBJECT: u64 = 0x10;
    pub const ARGUMENT: u64 = 0x20;
    pub const RETURNED: u64 = 0x40;
    pub const PRIVATE: u64 = 0x80;
    pub const LITERAL: u64 = 0x100;
    pub const IMPLICIT: u64 = 0x200;
    pub const ATTACH: u64 = 0x4000;
    pub const NON_CONTIGUOUS: u64 = 0x1000_0000_0000;
    pub const MEMBER_OF: u64 = 0xffff << 48;
}

#[inline(always)]
pub fn map_type(bits: u64) -> MapType {
    let bit = |theirs: u64, ours: u16| if bits & theirs != 0 { ours } else { 0 };
    MapType(
        MapType::CLAUSE
            | bit(map::TO, MapType::TO)
            | bit(map::FROM, MapType::FROM)
            | bit(map::ALWAYS, MapType::ALWAYS)
            | bit(map::DELETE, MapType::DELETE)
            | bit(map::PRIVATE, MapType::PRIVATE)
            | bit(map::IMPLICIT, MapType::IMPLICIT),
    )
}

/// The ways in which a clause lets its data be reached on the device, as bits of a `MapType`.
#[inline(always)]
pub fn reach(bits: u64) -> u16 {
    let bit = |theirs: u64, ours: u16| if bits & theirs != 0 { ours } else { 0 };
    bit(map::ARGUMENT | map::MEMBER_OF, MapType::ARGUMENT)
        | bit(map::POINTER_AND_OBJECT, MapType::POINTEE)
        | bit(map::RETURNED, MapType::EXPOSED)
}

/// Splits `;first;second;line;column;;`. Without debug information the line is 0.
fn fields(text: &str) -> Option<(&str, u32, u32)> {
    let mut parts = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(3, ';');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?, line, column)).filter(|_| line != 0)
}

/// Reads a location. A file's name may hold semicolons; a function's does not.
pub fn source(text: &str) -> Option<Source> {
    let (names, line, column) = fields(text)?;
    let (file, function) = names.rsplit_once(';')?;
    // flang names no file.
    let file = if file == "FIRModule" { "" } else { file };
    Some(Source { file: file.to_owned(), function: function.to_owned(), line, column })
}

/// Reads the name of a mapped variable, which clang puts before its file, and flang after.
pub fn variable(text: &str) -> Option<&str> {
    let in_fortran = fields(text).and_then(|(names, ..)| names.rsplit_once(';'));
    let name = match in_fortran {
        // It has no name for the data of an allocatable array, but only for its descriptor.
        Some((file, "unknown")) if names::is_fortran(file) => return None,
        Some((file, name)) if names::is_fortran(file) && !name.contains('.') => name,
        _ => text.strip_prefix(';')?.split(';').next()?,
    };
    Some(name).filter(|name| !name.is_empty() && text != ";unknown;unknown;0;0;;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn only_openmps_entries_require_anything() {
        for (language, is_required) in [(1, true), (2, false)] {
            let words = [0, 1 | language << 16 | 0x10 << 32, 0, 0, 0, 8, 0];
            let std::ops::Range { start: entries, end: entries_end } = words.as_ptr_range();
            let descriptor = Descriptor { image_count: 0, images: std::ptr::null(), entries, entries_end };
            // SAFETY: the pointers bound a table.
            let entries = unsafe { descriptor.entries() }.unwrap();
            assert_eq!(entries.iter().any(|entry| entry.requires_unified_memory), is_required);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn locations_survive_any_file_name(file in "[a-c;/ é]{0,12}", name in "[a-z:\\[\\]]{1,9}", line: u32, column: u32) {
            let expected = Source { file: file.clone(), function: name.clone(), line, column };
            prop_assert_eq!(source(&format!(";{file};{name};{line};{column};;")), (line != 0).then_some(expected));
            let clause = format!(";{name};{file};{line};{column};;");
            prop_assert_eq!(variable(&clause), Some(name.as_str()));
            let in_fortran = format!(";{file}.F90;{name};{};{column};;", line.max(1));
            prop_assert_eq!(variable(&in_fortran), Some(name.as_str()));
        }
    }
}
