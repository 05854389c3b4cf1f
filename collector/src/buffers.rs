//! Names buffers, which have no variable, by the line that made them.

use crate::catalog::Catalog;
use crate::symbols::{Place, Symbols};
use offscope_trace::units::{NameId, SiteId};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

pub const PREFIX: &str = "buffer@";

thread_local! {
    /// Each process is opened several times, and the ranks of a job share their code.
    static SYMBOLS: RefCell<Symbols> = RefCell::default();
}

/// Such as `buffer@solver.c:12`. Those that one line has made are numbered in order: `buffer@solver.c:12#2`.
pub fn names(catalog: &Catalog, mut buffers: Vec<(NameId, SiteId)>) -> Vec<(NameId, String)> {
    buffers.sort_unstable();
    let (mut places, mut by_place) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for (name, site) in buffers {
        let place = places.entry(site).or_insert_with(|| {
            match SYMBOLS.with_borrow_mut(|symbols| symbols.place(catalog, site, None)) {
                Place { line: None, address: Some(address), .. } => address,
                place => place.to_string(),
            }
        });
        by_place.entry(place.clone()).or_default().push(name);
    }
    let mut names = Vec::new();
    for (place, all) in by_place {
        let suffix = |number| if all.len() > 1 { format!("#{number}") } else { String::new() };
        names.extend(
            all.iter().zip(1..).map(|(name, number)| (*name, format!("{PREFIX}{place}{}", suffix(number)))),
        );
    }
    names
}
