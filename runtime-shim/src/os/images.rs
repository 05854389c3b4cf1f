//! Device code that a runtime has copied out of the program and loaded as a library of its own.
//!
//! The copy is a temporary file, so the trace names the place in the program that it came from.

use super::modules::Loaded;
use std::ops::Range;

pub struct Image {
    pub loaded: Loaded,
    /// The module that holds the image's file, and where, as its own symbols count addresses.
    pub origin: Option<(Loaded, Range<u64>)>,
    /// Static variables and their symbols, sorted.
    pub variables: Vec<(Range<usize>, String)>,
}

static IMAGES: boxcar::Vec<Image> = boxcar::Vec::new();

pub fn add(image: Image) {
    IMAGES.push(image);
}

/// Changes when addresses may have come to mean something else.
#[inline(always)]
pub fn generation() -> usize {
    IMAGES.count()
}

pub fn find(loaded: &Loaded) -> Option<&'static Image> {
    IMAGES.iter().map(|(_, image)| image).find(|image| image.loaded == *loaded)
}

/// The symbol of the static variable that holds an address, and the offset in it.
pub fn variable_at(address: usize) -> Option<(&'static str, usize)> {
    let image =
        IMAGES.iter().map(|(_, image)| image).filter(|image| image.loaded.contains(address)).last()?;
    let before = &image.variables[..image.variables.partition_point(|(range, _)| range.start <= address)];
    let (range, symbol) = before.last().filter(|(range, _)| range.contains(&address))?;
    Some((symbol, address - range.start))
}
