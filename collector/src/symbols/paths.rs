//! The user's part of a call path.

use super::{Place, SourceFrame, Symbols};
use crate::catalog::Catalog;
use offscope_trace::names;
use offscope_trace::units::SiteId;

/// What starts a program or a thread.
const SYSTEM_LIBRARIES: [&str; 4] = ["libc.so", "ld-linux", "libpthread", "libgomp"];

impl Symbols {
    /// Innermost first, with inlined functions, as far out as `main`.
    pub fn path(&mut self, catalog: &Catalog, site: SiteId, kernel: Option<&str>) -> Vec<Place> {
        let frames = catalog.sites.get(&site).map_or(&[][..], |site| &site.frames);
        let inner = [None].into_iter().chain(frames.iter().map(Some));
        let mut frames: Vec<_> =
            frames.iter().zip(inner).flat_map(|(frame, inner)| self.expand(catalog, *frame, inner)).collect();
        let main = frames.iter().position(|frame| frame.symbol.as_deref() == Some("main"));
        frames.truncate(main.map_or(frames.len(), |main| main + 1));
        frames.retain(|frame| {
            !frame.is_runtime() && !SYSTEM_LIBRARIES.iter().any(|library| frame.module.starts_with(library))
        });
        let is_stub = frames.len() > 1 && kernel.is_some_and(|kernel| is_cuda_stub(&frames[0], kernel));
        frames.into_iter().skip(is_stub.into()).map(SourceFrame::place).collect()
    }
}

/// An OpenMP kernel is also named after a host function, which does launch it.
fn is_cuda_stub(frame: &SourceFrame, kernel: &str) -> bool {
    kernel.starts_with("_Z") && names::kernel(kernel).line.is_none() && frame.is_stub_of(kernel)
}
