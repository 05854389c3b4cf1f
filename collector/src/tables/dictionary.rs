//! Writes a column whose few values are known beforehand.
//!
//! The library's writer would find them by hashing each row's text, and the name of a C++ kernel may
//! run to kilobytes. A chunk is a page of the distinct values, and a page of each row's place among them.

use super::descriptions::Id;
use super::table::Value;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use prost::bytes::Bytes;
use prost::encoding::encode_varint;
use rustc_hash::FxHashMap;
use std::io::Write;

/// Row `n` has the value `values[ids[rows[n]]]`. Each id is some row's.
pub fn append<W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    column: ColumnDescPtr,
    values: &[Value],
    ids: &[Id],
    rows: &[u16],
) -> Result<()> {
    let (mut known, mut dictionary) = (FxHashMap::default(), Vec::new());
    let mut place = |id: Id| {
        let next = known.len() as u16;
        *known.entry(id).or_insert_with(|| {
            encode(&values[id as usize], &mut dictionary);
            next
        })
    };
    let places: Vec<_> =
        ids.iter().map(|id| (values[*id as usize] != Value::Null).then(|| place(*id))).collect();
    let of_rows = rows.iter().map(|row| places[usize::from(*row)]);

    // First, behind its length, a bit for each row that says whether it has a value.
    let (mut data, mut present) = (vec![0; 4], rows.len());
    if known.is_empty() || !places.contains(&None) {
        repeat(&mut data, rows.len(), u8::from(!known.is_empty()));
    } else {
        present = of_rows.clone().flatten().count();
        pack(&mut data, rows.len(), 1, of_rows.clone().map(|place| place.is_some().into()));
    }
    let length = data.len() as u32 - 4;
    data[..4].copy_from_slice(&length.to_le_bytes());
    let width = known.len().max(2).next_power_of_two().ilog2() as u8;
    match known.len() {
        0 => {}
        1 => {
            data.push(width);
            repeat(&mut data, present, 0);
        }
        _ => {
            data.push(width);
            pack(&mut data, present, width, of_rows.flatten());
        }
    }

    let mut chunk = TrackedWrite::new(Vec::new());
    let mut write = |page: Page| {
        let size = page.buffer().len();
        SerializedPageWriter::new(&mut chunk).write_page(CompressedPage::new(page, size))
    };
    if !known.is_empty() {
        let (buf, num_values) = (dictionary.into(), known.len() as u32);
        write(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false })?;
    }
    let encoding = if known.is_empty() { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
    let data = write(Page::DataPage {
        buf: data.into(),
        num_values: rows.len() as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    })?;
    let chunk = Bytes::from(chunk.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
        .set_num_values(rows.len() as i64)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(chunk.len() as i64)
        .set_dictionary_page_offset((!known.is_empty()).then_some(0))
        .set_data_page_offset(data.offset as i64)
        .build()?;
    let written = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: rows.len() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&chunk, written)
}

fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Text(text) => {
            out.extend((text.len() as u32).to_le_bytes());
            out.extend(text.as_bytes());
        }
        Value::Whole(number) => out.extend(number.to_le_bytes()),
        Value::Null | Value::Flag(_) => unreachable!("no dictionary holds them"),
    }
}

/// This and [`pack`] write the two kinds of run in Parquet's RLE encoding.
fn repeat(out: &mut Vec<u8>, count: usize, value: u8) {
    encode_varint((count as u64) << 1, out);
    out.push(value);
}

fn pack(out: &mut Vec<u8>, count: usize, width: u8, values: impl Iterator<Item = u16>) {
    let groups = count.div_ceil(8);
    encode_varint((groups as u64) << 1 | 1, out);
    let (end, mut word, mut bits) = (out.len() + groups * usize::from(width), 0u64, 0);
    for value in values {
        word |= u64::from(value) << bits;
        bits += width;
        if bits >= 32 {
            out.extend((word as u32).to_le_bytes());
            (word, bits) = (word >> 32, bits - 32);
        }
    }
    out.extend(word.to_le_bytes());
    out.resize(end, 0);
}
