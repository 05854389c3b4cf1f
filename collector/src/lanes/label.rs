//! What many slices share, and which of the report's rows they belong to.

use crate::catalog::Catalog;
use crate::export::inside::{Inside, Step};
use crate::export::slices::{Description, Look, Looks, Value, What, describe};
use crate::report;
use crate::symbols::{Place, Symbols};
use offscope_trace::event::Direction;
use offscope_trace::names;
use offscope_trace::units::NameId;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// What decides a slice's colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Kernel,
    ToDevice,
    FromDevice,
    OnDevice,
    Allocation,
    Launch,
    /// One thread's part of a kernel with a reduction.
    Loop,
    /// A sampled atomic, or the combining of a reduction.
    Atomic,
    Wait,
    Startup,
    /// offscope's own work.
    Hashing,
    #[default]
    Call,
    /// The life of a variable on a device.
    Mapping,
    Warning,
}

impl Class {
    pub(super) fn of(what: &What) -> Self {
        match what {
            What::Kernel { .. } | What::Fallback(..) => Self::Kernel,
            What::Transfer { direction: Direction::ToDevice, .. } => Self::ToDevice,
            What::Transfer { direction: Direction::FromDevice, .. } => Self::FromDevice,
            What::Transfer { .. } | What::Fill => Self::OnDevice,
            What::Allocation { .. } | What::Free => Self::Allocation,
            What::Submit(_) => Self::Launch,
            What::Inside(Inside::Reduction(Step::Loop, _)) => Self::Loop,
            What::Inside(Inside::Reduction(Step::Combining, _) | Inside::Atomic { .. }) => Self::Atomic,
            What::Wait | What::Communication | What::Inside(_) => Self::Wait,
            What::Hashing => Self::Hashing,
            What::Startup(_) => Self::Startup,
            What::Unfinished => Self::Warning,
            _ => Self::Call,
        }
    }
}

fn kernel_of(look: &Look) -> Option<NameId> {
    match look.what {
        What::Kernel { name, .. } | What::Fallback(name, _) => Some(name),
        _ => None,
    }
}

#[derive(Default)]
pub struct Label {
    /// As the Perfetto export has it.
    pub description: Description,
    pub class: Class,
    /// The slices' durations were not measured.
    pub is_untimed: bool,
    /// On the memory map, the number of the report's finding that calls the slices wasted.
    pub finding: Option<usize>,
    /// For an allocation or a transfer, a hash of its process, site, device, variable and way, which is the same
    /// on both boards.
    pub(super) data: Option<u64>,
    is_inside: bool,
    kernel: Option<String>,
    api: Option<String>,
}

impl Label {
    /// By look. `process` is its number among the run's files.
    pub(super) fn all(
        looks: &Looks,
        process: (usize, &Catalog),
        symbols: &mut Symbols,
    ) -> impl Iterator<Item = Self> {
        let launched: FxHashMap<_, _> =
            looks.all.iter().filter_map(|look| Some((look.site, kernel_of(look)?))).collect();
        looks.all.iter().map(move |look| {
            Self::of(look, kernel_of(look).or(launched.get(&look.site).copied()), process, symbols)
        })
    }

    pub(super) fn of(
        look: &Look,
        launched: Option<NameId>,
        (process, catalog): (usize, &Catalog),
        symbols: &mut Symbols,
    ) -> Self {
        let data = match look.what {
            What::Allocation { variable, .. } => Some((variable, None)),
            What::Transfer { variable, direction, .. } => Some((variable, Some(direction))),
            _ => None,
        };
        Self {
            description: describe(look, launched, catalog, symbols),
            class: Class::of(&look.what),
            is_untimed: look.what.is_instant() || matches!(look.what, What::Inside(Inside::Atomic { .. })),
            is_inside: matches!(look.what, What::Inside(_)),
            finding: None,
            data: data.map(|data| FxBuildHasher.hash_one((process, look.site, look.device, data))),
            kernel: kernel_of(look)
                .and_then(|name| catalog.name(name))
                .map(|symbol| names::kernel(symbol).full_name),
            api: catalog.sites.get(&look.site).map(|site| site.api.clone()),
        }
    }

    pub(super) fn warning(text: &str) -> Self {
        let description = Description { category: "warning", name: text.into(), ..Description::default() };
        Self { description, class: Class::Warning, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn place(&self) -> &Place {
        &self.description.place
    }

    pub fn counts_bytes(&self) -> bool {
        self.description.amount == Some("bytes")
    }

    fn argument(&self, name: &str) -> Option<&Value> {
        self.description.arguments.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn text(&self, argument: &str) -> Option<&str> {
        match self.argument(argument)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether its name, place or full name contains `text`, which is in lower case.
    pub fn mentions(&self, text: &str) -> bool {
        [self.name(), &self.place().to_string(), self.kernel.as_deref().unwrap_or_default()]
            .iter()
            .any(|words| words.to_lowercase().contains(text))
    }

    /// Whether the two stand for the same allocations or transfers, each on its board.
    pub fn is_alike(&self, other: &Self) -> bool {
        self.data.is_some() && self.data == other.data
    }

    fn is_at(&self, place: &Place) -> bool {
        match place.line {
            Some(line) => (&self.place().file, self.place().line) == (&place.file, Some(line)),
            None => self.place() == place,
        }
    }

    /// Whether it is of what threads did within a kernel, at this place.
    pub fn is_inside_at(&self, place: &Place) -> bool {
        self.is_inside && self.is_at(place)
    }

    /// For a finding that names no single operations: the transfers of its variable at its place, or else
    /// what ran there.
    pub fn is_of_finding(&self, finding: &report::Finding) -> bool {
        let variable = self.text("variable");
        self.is_at(&finding.place)
            && match finding.bytes {
                Some(_) => self.text("direction").is_some() && variable == finding.variable.as_deref(),
                None if self.is_inside => variable.is_none() || variable == finding.variable.as_deref(),
                None => self.class == Class::Kernel,
            }
    }

    pub fn is_of_kernel(&self, row: &report::Kernel) -> bool {
        self.class == Class::Kernel
            && (&self.place().file, self.place().line) == (&row.place.file, row.place.line)
            && self.kernel.as_ref().map_or(*self.place() == row.place, |name| *name == row.full_name)
    }

    pub fn is_of_transfer(&self, row: &report::Transfer) -> bool {
        self.text("direction") == Some(row.direction)
            && (self.place(), &self.api) == (&row.place, &row.api)
            && (self.text("variable"), self.text("map_type"))
                == (row.variable.as_deref(), row.map_type.as_deref())
            && self.argument("device").is_none_or(|device| *device == Value::Whole(row.device.into()))
    }
}
