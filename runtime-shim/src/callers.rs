//! Makes a site of the path by which the program came to call a driver.

use crate::os::modules;
use crate::recorder;
use offscope_trace::definition::Site;
use offscope_trace::units::SiteId;

/// The innermost frames are left out while they are ours, or of libraries whose names begin like `between`.
pub fn site(api: &str, return_addresses: &[usize], between: &[&str]) -> SiteId {
    // A function that was called and has no frame has jumped on, and may be the one that matters.
    let frames = return_addresses.iter().filter_map(|address| {
        let module = modules::containing(*address)?;
        let callee =
            module.callee(*address).and_then(|entry| Some((modules::containing(entry)?, entry, false)));
        Some(callee.into_iter().chain([(module, address - 1, true)]))
    });
    let is_tracing = |(module, address, _): &(modules::Loaded, usize, bool)| {
        between.iter().any(|library| module.is_named(library)) || modules::is_ours(*address)
    };
    let frames = frames
        .flatten()
        .skip_while(is_tracing)
        .map(|(module, address, at_call)| recorder::frame(&module, address, at_call));
    recorder::site(Site { api: api.to_owned(), source: None, frames: frames.collect() })
}
