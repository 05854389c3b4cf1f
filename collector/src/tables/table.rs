//! One Parquet file, filled a row at a time and written a group of rows at a time.
//!
//! Most of a row is the same each time that its line of the program runs. That part is kept once, under a
//! key, and put into words only when the group is written. The rest are numbers.

use super::descriptions::{Description, Descriptions};
use super::dictionary;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::hash::Hash;
use std::path::Path;

const GROUP_ROWS: usize = 1 << 17;
const GROUP_KEYS: usize = 1 << 15;
const WRITER: &str = "offscope version ";

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    /// These three come from the key.
    Text,
    Whole,
    Flag,
    /// These two come with each row, a real number as its bits.
    OwnWhole,
    OwnReal,
}

pub struct Schema {
    pub name: &'static str,
    pub columns: &'static [&'static [(&'static str, Column)]],
}

impl Schema {
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, Column)> {
        self.columns.iter().copied().flatten().copied()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Null,
    Text(String),
    Whole(u64),
    Flag(bool),
}

#[derive(Default)]
struct Numbers {
    values: Vec<i64>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
}

pub struct Table<K> {
    schema: &'static Schema,
    file: SerializedFileWriter<File>,
    keys: Vec<K>,
    places: FxHashMap<K, u16>,
    descriptions: Descriptions<K>,
    rows: Vec<u16>,
    numbers: Vec<Numbers>,
}

impl<K: Copy + Eq + Hash> Table<K> {
    pub fn create(schema: &'static Schema, path: &Path) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("{WRITER}{}", env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let (mut fields, mut numbers) = (String::new(), Vec::new());
        for (name, column) in schema.columns() {
            fields += &match column {
                Column::Text => format!("optional binary {name} (STRING);"),
                Column::Flag => format!("required boolean {name};"),
                Column::Whole | Column::OwnWhole => format!("optional int64 {name};"),
                Column::OwnReal => format!("optional double {name};"),
            };
            if column == Column::OwnWhole {
                properties = properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            }
            numbers.extend(matches!(column, Column::OwnWhole | Column::OwnReal).then(Numbers::default));
        }
        let message = parse_message_type(&format!("message {} {{ {fields} }}", schema.name))?;
        let file =
            SerializedFileWriter::new(File::create_new(path)?, message.into(), properties.build().into())?;
        Ok(Self {
            schema,
            file,
            keys: Vec::new(),
            places: FxHashMap::default(),
            descriptions: Descriptions::default(),
            rows: Vec::new(),
            numbers,
        })
    }

    /// Returns whether the group is full, and must be written.
    #[inline]
    pub fn push(&mut self, key: K, own: &[Option<u64>]) -> bool {
        let place = self.places.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u16 - 1
        });
        self.rows.push(*place);
        for (numbers, value) in self.numbers.iter_mut().zip(own) {
            numbers.levels.push(value.is_some().into());
            numbers.values.extend(value.map(|value| value as i64));
        }
        self.rows.len() >= GROUP_ROWS || self.keys.len() >= GROUP_KEYS
    }

    /// `describe` gives the values of a key's columns, in their order.
    pub fn write_group(&mut self, describe: impl FnMut(K) -> Description) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let described = self.descriptions.of(&self.keys, describe);
        let values = &self.descriptions.values;
        let mut of_keys = (0..).map(|at| described.iter().map(|ids| ids[at]).collect::<Vec<_>>());
        let mut next_of_keys = || of_keys.next().expect("the range has no end");
        let (descriptions, mut own) = (self.file.schema_descr().columns().to_vec(), self.numbers.iter_mut());
        let mut group = self.file.next_row_group()?;
        for ((_, column), description) in self.schema.columns().zip(descriptions) {
            if matches!(column, Column::Text | Column::Whole) {
                dictionary::append(&mut group, description, values, &next_of_keys(), &self.rows)?;
                continue;
            }
            let mut writer = group.next_column()?.expect("the file has the schema's columns");
            if column == Column::Flag {
                let flags: Vec<_> =
                    next_of_keys().iter().map(|id| values[*id as usize] == Value::Flag(true)).collect();
                let flags: Vec<_> = self.rows.iter().map(|row| flags[usize::from(*row)]).collect();
                writer.typed::<BoolType>().write_batch(&flags, None, None)?;
            } else if let Some(Numbers { values, levels }) = own.next() {
                if column == Column::OwnReal {
                    let reals: Vec<_> = values.iter().map(|bits| f64::from_bits(*bits as u64)).collect();
                    writer.typed::<DoubleType>().write_batch(&reals, Some(levels), None)?;
                } else {
                    writer.typed::<Int64Type>().write_batch(values, Some(levels), None)?;
                }
                values.clear();
                levels.clear();
            }
            writer.close()?;
        }
        self.keys.clear();
        self.places.clear();
        self.rows.clear();
        group.close().map(drop)
    }

    /// For when keys come to mean something else.
    pub fn forget_keys(&mut self) {
        self.descriptions = Descriptions::default();
    }

    pub fn close(self) -> Result<()> {
        self.file.close().map(drop)
    }
}

/// Whether offscope wrote this file.
pub fn is_ours(path: &Path) -> bool {
    let file =
        path.symlink_metadata().is_ok_and(|file| file.is_file()).then(|| File::open(path).ok()).flatten();
    let footer = file.and_then(|file| ParquetMetaDataReader::new().parse_and_finish(&file).ok());
    footer.is_some_and(|footer| footer.file_metadata().created_by().is_some_and(|by| by.starts_with(WRITER)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use parquet::file::reader::SerializedFileReader;
    use parquet::record::Field;
    use proptest::prelude::*;

    const SCHEMA: Schema = Schema {
        name: "test",
        columns: &[&[
            ("a", Column::Text),
            ("b", Column::OwnWhole),
            ("c", Column::Whole),
            ("d", Column::Flag),
        ]],
    };

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, ..crate::seeded() })]

        #[test]
        fn rows_are_read_back_as_they_were(
            groups in prop::collection::vec(
                (0..11u32, 0..2u64).prop_flat_map(|(bits, least)| {
                    prop::collection::vec((least..least + (1 << bits), prop::option::of(0..1u64 << 62)), 0..700)
                }),
                0..3,
            ),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("test.parquet");
            let mut table = Table::create(&SCHEMA, &path).unwrap();
            let (text, whole) = (|key| (key > 0).then(|| format!("é{key}")), |key| (key % 3 > 0).then_some(key % 3));
            for rows in &groups {
                rows.iter().for_each(|(key, own)| _ = table.push(*key, &[*own]));
                table.write_group(|key| {
                    let values = vec![text(key).map_or(Value::Null, Value::Text), whole(key).map_or(Value::Null, Value::Whole), Value::Flag(key > 1)];
                    Description { values, is_final: key % 2 == 0 }
                }).unwrap();
            }
            table.close().unwrap();
            prop_assert!(is_ours(&path));
            let rows = SerializedFileReader::try_from(&*path).unwrap().into_iter();
            let read: Vec<Vec<_>> = rows.map(|row| row.unwrap().into_columns().into_iter().map(|(_, field)| field).collect()).collect();
            let long = |number: Option<u64>| number.map_or(Field::Null, |number| Field::Long(number as i64));
            let expected: Vec<_> = groups.concat().into_iter().map(|(key, own)| {
                vec![text(key).map_or(Field::Null, Field::Str), long(own), long(whole(key)), Field::Bool(key > 1)]
            }).collect();
            prop_assert_eq!(read, expected);
        }
    }
}
