//! The kind of construct or function that a site calls, as far as analyses differ by it.

use crate::catalog::Catalog;
use offscope_trace::units::SiteId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// OpenMP's `target`, which launches a kernel.
    Target,
    TargetUpdate,
    /// `target data`, `target enter data` or `target exit data`.
    TargetData,
    OpenMpRoutine,
    /// `taskwait` and its kin, after `nowait` constructs.
    TaskWait,
    OpenCl,
    MpiInit,
    Other,
}

impl Api {
    pub fn of(name: &str) -> Self {
        match name {
            "target" => Self::Target,
            _ if name.starts_with("target update") => Self::TargetUpdate,
            _ if name.starts_with("target") => Self::TargetData,
            _ if name.starts_with("task") => Self::TaskWait,
            _ if name.starts_with("omp_") => Self::OpenMpRoutine,
            _ if name.starts_with("cl") => Self::OpenCl,
            _ if name.starts_with("MPI_Init") => Self::MpiInit,
            _ => Self::Other,
        }
    }

    pub fn at(catalog: &Catalog, site: SiteId) -> Self {
        catalog.sites.get(&site).map_or(Self::Other, |site| Self::of(&site.api))
    }

    /// Each site's.
    pub fn all(catalog: &Catalog) -> impl Iterator<Item = (SiteId, Self)> {
        catalog.sites.iter().map(|(id, site)| (*id, Self::of(&site.api)))
    }

    pub fn is_construct(self) -> bool {
        matches!(self, Self::Target | Self::TargetUpdate | Self::TargetData)
    }

    pub fn is_openmp(self) -> bool {
        self.is_construct() || self == Self::OpenMpRoutine
    }

    /// Whether a thread records what it does in the order of time. OpenCL's commands, and their uses of
    /// buffers, are recorded as they are collected, one queue after another.
    pub fn is_recorded_in_order(self) -> bool {
        self != Self::OpenCl
    }
}
