//! Points imports at those of our functions that are not exported.

use super::functions::UNEXPORTED;
use crate::os::manners::Unnoticed;
use crate::os::{imports, interpose, modules};
use std::ffi::CStr;

/// Those of the executable, and of the libraries preloaded before us: a PMPI tool there gets the
/// program's calls, and passes them on past us. Where this fails, such calls count as host code.
pub fn bind() -> Option<()> {
    let _unnoticed = Unnoticed::new();
    interpose::next(c"PMPI_Init")?;
    let unexported = |symbol: &CStr| {
        let name = symbol.to_str().ok().filter(|name| name.contains("MPI_"))?;
        Some((symbol.to_owned(), UNEXPORTED.iter().find(|(function, _)| function.beneath.name() == name)?))
    };
    let (ours, all) = (modules::ours()?, modules::all());
    let earlier = all.iter().take_while(|module| **module != ours).filter_map(modules::Loaded::any_address);
    let slots = earlier.flat_map(|address| imports::chosen(address, unexported));
    imports::overwrite(slots.filter_map(|(slot, (symbol, (function, entry)))| {
        // A tool that comes before us keeps its calls, and a weak symbol that is null stays so.
        (function.beneath.find(slot)? == interpose::global(&symbol)?).then_some((slot, *entry as usize))
    }))
}
