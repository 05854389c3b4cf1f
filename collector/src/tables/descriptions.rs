//! Remembers each key's values from one group of rows to the next: a program with many sites has
//! nearly as many keys in a group as rows.

use super::table::Value;
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::rc::Rc;

/// Past this many, it starts afresh.
const MOST_KEYS: usize = 1 << 20;

pub struct Description {
    pub values: Vec<Value>,
    /// Later rows cannot tell more about the key.
    pub is_final: bool,
}

/// Stands for a value. Equal values have equal ids.
pub type Id = u32;

pub struct Descriptions<K> {
    known: FxHashMap<K, Rc<[Id]>>,
    ids: FxHashMap<Value, Id>,
    pub values: Vec<Value>,
}

impl<K> Default for Descriptions<K> {
    fn default() -> Self {
        Self { known: FxHashMap::default(), ids: FxHashMap::default(), values: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash> Descriptions<K> {
    /// The ids hold until the next call.
    pub fn of(&mut self, keys: &[K], mut describe: impl FnMut(K) -> Description) -> Vec<Rc<[Id]>> {
        if self.known.len().max(self.values.len()) > MOST_KEYS {
            *self = Self::default();
        }
        keys.iter()
            .map(|key| self.known.get(key).cloned().unwrap_or_else(|| self.add(*key, describe(*key))))
            .collect()
    }

    fn add(&mut self, key: K, Description { values, is_final }: Description) -> Rc<[Id]> {
        let id = |value| {
            *self.ids.entry(value).or_insert_with_key(|value| {
                self.values.push(value.clone());
                self.values.len() as Id - 1
            })
        };
        let ids: Rc<[Id]> = values.into_iter().map(id).collect();
        self.known.extend(is_final.then(|| (key, ids.clone())));
        ids
    }
}
