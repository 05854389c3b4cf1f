//! An image's table of source lines.

use crate::elf::Elf;
use crate::{Budget, Error};
use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, LineInstruction, LineProgramHeader, LineRow, Reader,
};
use object::read::elf::SectionHeader;

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// NVIDIA's opcode for the row, counted from 1 in its sequence, at which the next rows were inlined.
const INLINED_AT: gimli::DwLne = gimli::DwLne(0x90);

/// Whether a file is a toolkit's header. The user wants the line that calls into it.
pub fn is_toolkit_header(file: &str) -> bool {
    const PARTS: [&str; 9] = [
        "_atomic_functions.h",
        "/cuda_fp16.h",
        "/cuda_bf16.h",
        "/cuda/std/",
        "/cuda/atomic",
        "/include/c++/",
        "/include/hip/",
        "/include/crt/",
        "/lib/clang/",
    ];
    PARTS.iter().any(|part| file.contains(part))
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    /// The file's number and the line.
    place: Option<(u32, u32)>,
}

#[derive(Default)]
pub(crate) struct Lines {
    /// Each with whether it is a toolkit's header.
    files: Vec<(String, bool)>,
    rows: Vec<Row>,
}

impl Lines {
    /// A table that cannot be read gives no lines.
    pub fn read(elf: &Elf, budget: &mut Budget) -> Result<Self, Error> {
        let mut lines = Self::default();
        let table = relocated_table(elf);
        let table = DebugLine::new(&table, gimli::LittleEndian);
        let mut offset = 0;
        while let Ok(program) = table.program(DebugLineOffset(offset), 8, None, None) {
            let header = program.header();
            offset += header.unit_length() + usize::from(header.format().initial_length_size());
            let first = lines.files.len();
            // Before DWARF 5 the numbers start at 1.
            for number in 0..=header.file_names().len() as u64 {
                let path = path(elf, header, number).unwrap_or_default();
                budget.spend(path.len() + 1)?;
                let is_header = path.is_empty() || is_toolkit_header(&path);
                lines.files.push((path, is_header));
            }
            lines.add_rows(program, first);
        }
        // One sequence may begin where another ends.
        lines.rows.sort_by_key(|row| row.address);
        Ok(lines)
    }

    fn add_rows(&mut self, mut program: gimli::IncompleteLineProgram<Slice>, first_file: usize) {
        let header = program.header().clone();
        let (mut instructions, mut row) = (header.instructions(), LineRow::new(&header));
        let (mut sequence, mut inlined_at) = (self.rows.len(), 0);
        while let Ok(Some(instruction)) = instructions.next_instruction(&header) {
            match instruction {
                LineInstruction::UnknownExtended(INLINED_AT, mut operands) => {
                    inlined_at = operands.read_uleb128().unwrap_or(0) as usize;
                }
                // No line is this far away, and gimli cannot negate the farthest.
                LineInstruction::AdvanceLine(i64::MIN) => break,
                _ => {}
            }
            match row.execute(instruction, &mut program) {
                Ok(true) => {}
                Ok(false) => continue,
                Err(_) => break,
            }
            if row.end_sequence() {
                // The last byte, because the next sequence may begin at the end.
                self.rows.push(Row { address: row.address().saturating_sub(1), place: None });
                (sequence, inlined_at) = (self.rows.len(), 0);
            } else {
                let file = first_file.saturating_add(row.file_index() as usize);
                let place = match self.files.get(file) {
                    Some((_, false)) => row.line().map(|line| (file as u32, line.get() as u32)),
                    _ => self.rows[sequence..].get(inlined_at.wrapping_sub(1)).and_then(|row| row.place),
                };
                self.rows.push(Row { address: row.address(), place });
            }
            row.reset(&header);
        }
    }

    pub fn at(&self, address: u64) -> Option<(&str, u32)> {
        self.place(self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?)
    }

    /// The first places of a range of code, in its order.
    pub fn within(&self, start: u64, bytes: usize) -> impl Iterator<Item = (&str, u32)> {
        const MOST: usize = 256;
        let rows = self.rows[self.rows.partition_point(|row| row.address < start)..].iter();
        rows.take(MOST)
            .take_while(move |row| row.address - start < bytes as u64)
            .filter_map(|row| self.place(row))
    }

    fn place(&self, row: &Row) -> Option<(&str, u32)> {
        row.place.map(|(file, line)| (self.files[file as usize].0.as_str(), line))
    }
}

fn relocated_table(elf: &Elf) -> Vec<u8> {
    let is_plain = |section: &&crate::elf::Section| {
        section.header.sh_flags(object::LittleEndian) & u64::from(object::elf::SHF_COMPRESSED) == 0
    };
    let Some(section) = elf.section(".debug_line").filter(is_plain) else { return Vec::new() };
    let mut table = section.data.to_vec();
    for relocation in elf.relocations(|section| section.name == ".debug_line") {
        let value = relocation.symbol.address.wrapping_add_signed(relocation.addend).to_le_bytes();
        // What is no address of code is an offset into a table of strings.
        let value = if elf.sections[relocation.symbol.section].is_code() { &value[..] } else { &value[..4] };
        if let Some(field) =
            table.get_mut(relocation.offset as usize..).and_then(|rest| rest.get_mut(..value.len()))
        {
            field.copy_from_slice(value);
        }
    }
    table
}

fn path(elf: &Elf, header: &LineProgramHeader<Slice>, number: u64) -> Option<String> {
    let text = |value| match value {
        AttributeValue::<Slice>::String(text) => str::from_utf8(text.slice()).ok(),
        AttributeValue::DebugLineStrRef(offset) => {
            std::ffi::CStr::from_bytes_until_nul(elf.section(".debug_line_str")?.data.get(offset.0..)?)
                .ok()?
                .to_str()
                .ok()
        }
        _ => None,
    };
    let file = header.file(number)?;
    let folders = [0, file.directory_index()].map(|number| header.directory(number).and_then(text));
    let folders = folders.into_iter().skip(usize::from(file.directory_index() == 0)).flatten();
    let path: std::path::PathBuf = folders.chain([text(file.path_name())?]).collect();
    path.into_os_string().into_string().ok()
}
