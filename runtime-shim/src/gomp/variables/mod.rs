//! Names the data of a construct's clauses, by finding the variable that lies there or points there.
//!
//! Only names leave here. Where the evidence does not settle on one, there is none.

mod frame;
mod outline;
mod scopes;
mod types;

use super::abi::{Clause, Clauses, Role};
use super::code::{Code, Unit};
use super::peek::peek;
use crate::guard::lock;
use crate::spans::Spans;
use frame::Frame;
use offscope_trace::names;
use rustc_hash::{FxHashMap, FxHashSet};
use scopes::{Location, Region, Variable};
use std::collections::{BTreeMap, BTreeSet};

pub use outline::Outline;

/// A name that was found by address holds only while that clause has that address.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub clause: usize,
    pub address: usize,
}

pub type Name = (String, Option<Anchor>);

/// A clause's data, and the clauses that lead to it.
struct Sought {
    own: Anchor,
    bytes: usize,
    /// Its descriptor and pointers.
    holders: Vec<Anchor>,
    /// Where its array begins, if a pointer's clause tells.
    base: Option<usize>,
}

/// The value of each pointer that has a clause, by the address of the data that it leads to, and by its clause.
type Leads = BTreeMap<(usize, usize), usize>;

/// The variables in scope, by the memory in which they lie or to which they point.
struct Candidates {
    /// The region's own come first, then the innermost, and the file's last.
    ranked: Vec<Variable>,
    reach: Spans,
}

impl Candidates {
    fn new(unit: Unit, mut ranked: Vec<Variable>, region: &Region) -> Self {
        ranked.sort_by_cached_key(|variable| !region.uses(&variable.name));
        let mut reach = Spans::default();
        reach.fill(ranked.iter().zip(0..).flat_map(|(variable, rank)| {
            types::reach(unit, variable).map(move |(start, bytes)| (start, bytes, rank))
        }));
        Self { ranked, reach }
    }

    /// Those that reach any of the addresses, the likeliest first.
    fn at(&self, addresses: impl Iterator<Item = usize>) -> impl Iterator<Item = &Variable> {
        let mut ranks: Vec<_> = addresses.flat_map(|address| self.reach.holding(address)).collect();
        ranks.sort_unstable();
        ranks.into_iter().map(|rank| &self.ranked[rank])
    }
}

/// By clause. This must be called from within the construct's call.
pub fn name(code: &Code, caller: usize, region: usize, clauses: Clauses) -> Vec<Option<Name>> {
    let clauses: Vec<_> = clauses.iter().collect();
    let pointers =
        clauses.iter().zip(0..).filter(|(clause, _)| matches!(clause.role, Role::Pointer | Role::Attached));
    let leads = pointers
        .filter_map(|(pointer, index)| {
            peek(pointer.address).map(|base| ((base.wrapping_add(pointer.size), index), base))
        })
        .collect();
    let sought: Vec<_> = (0..clauses.len()).map(|index| Sought::new(&clauses, &leads, index)).collect();
    let from_debug_information = code.with_unit(caller - 1, |unit, outline| {
        let frame = Frame::of(caller, code).filter(|_| sought.iter().any(Option::is_some))?;
        // A location that the call destroys is said to hold until the call's last byte.
        let (mut variables, region) =
            scopes::read(code, unit, outline, &frame, code.linked(caller - 2), code.linked(region));
        recall_homes(&mut lock(&code.homes), &frame, &mut variables, &clauses);
        let pointers = pointers_in_order(unit, &variables, &region, &clauses).unwrap_or_default();
        let candidates = Candidates::new(unit, variables, &region);
        let among = |sought: &Sought| {
            sought.among(unit, &candidates, &region, pointers.get(&sought.own.clause).copied())
        };
        Some(sought.iter().map(|sought| among(sought.as_ref()?)).collect())
    });
    let mut found: Vec<Option<Name>> = from_debug_information.unwrap_or_else(|| vec![None; sought.len()]);
    for (found, sought) in found.iter_mut().zip(&sought).filter(|(found, _)| found.is_none()) {
        *found = sought.as_ref().and_then(|sought| sought.by_symbol(code));
    }
    found
}

/// For pointers whose addresses clauses have taken: how far below the base of its frame each lies.
pub type Homes = FxHashMap<gimli::UnitSectionOffset, usize>;

/// With optimisation, debug information often follows such a pointer only as far as its first construct.
fn recall_homes(homes: &mut Homes, frame: &Frame, variables: &mut [Variable], clauses: &[Clause]) {
    let taken: FxHashSet<_> =
        clauses.iter().filter(|clause| clause.role == Role::Attached).map(|clause| clause.address).collect();
    for variable in variables {
        if let Some(below) = variable
            .address()
            .filter(|address| taken.contains(address))
            .and_then(|address| frame.below_base(address))
        {
            homes.insert(variable.entry, below);
        } else if let Some(below) = homes.get(&variable.entry).filter(|_| variable.location.is_none()) {
            variable.location = frame.at(*below);
        }
    }
}

/// The pointer of each clause of a region that maps or seeks a pointer's target. Nothing tells
/// through which argument a pointer comes, but GCC declares them in the reverse order of the clauses.
fn pointers_in_order<'a>(
    unit: Unit,
    variables: &[Variable],
    region: &'a Region,
    clauses: &[Clause],
) -> Option<FxHashMap<usize, &'a str>> {
    let is_unexplained = |(index, clause): &(usize, &Clause)| {
        matches!(clause.role, Role::Data | Role::Sought) && !region.has_argument(*index)
    };
    let targets: Vec<_> = clauses.iter().enumerate().filter(is_unexplained).collect();
    let has_members =
        clauses.iter().any(|clause| matches!(clause.role, Role::Structure | Role::Attached | Role::Pointer));
    if targets.len() != region.pointers.len() || has_members {
        return None;
    }
    let innermost: FxHashMap<_, _> =
        variables.iter().rev().map(|variable| (variable.name.as_str(), variable)).collect();
    let values: Vec<_> =
        region.pointers.iter().map(|name| types::target(unit, innermost.get(name.as_str())?)).collect();
    let known: BTreeSet<_> = values.iter().flatten().copied().collect();
    // Any pointer whose value is known must be the nearest below its data.
    let agrees = targets.iter().zip(values.iter().rev()).all(|((_, clause), value)| {
        value.is_none() || value.as_ref() == known.range(..=clause.address).next_back()
    });
    let pairs = targets.iter().zip(region.pointers.iter().rev());
    agrees.then(|| pairs.map(|((index, _), name)| (*index, name.as_str())).collect())
}

impl Sought {
    fn new(clauses: &[Clause], leads: &Leads, index: usize) -> Option<Self> {
        let anchor = |clause: usize| Anchor { clause, address: clauses[clause].address };
        let data = Some(clauses[index])
            .filter(|data| matches!(data.role, Role::Data | Role::Private | Role::Sought))?;
        let first_from = |clause| leads.range((data.address, clause)..=(data.address, usize::MAX)).next();
        // Two clauses may name the same data, and each has its own pointer after it.
        let pointer = first_from(index).or_else(|| first_from(0)).filter(|_| data.address != 0);
        let (pointer, base) = pointer.map(|((_, clause), base)| (*clause, *base)).unzip();
        let descriptor = Some(index + 1)
            .filter(|next| clauses.get(*next).is_some_and(|next| next.role == Role::Descriptor));
        Some(Self {
            own: anchor(index),
            bytes: data.size,
            holders: descriptor.into_iter().chain(pointer).map(anchor).collect(),
            base,
        })
    }

    /// `pointer` is the one that the order of the region's variables gives.
    fn among(
        &self,
        unit: Unit,
        candidates: &Candidates,
        region: &Region,
        pointer: Option<&str>,
    ) -> Option<Name> {
        let address = self.own.address;
        let first = |anchor: Anchor, test: &dyn Fn(&Variable) -> Option<String>| {
            candidates.at(self.base.into_iter().chain([anchor.address])).find_map(|variable| {
                let is_coincidence = variable.is_global && !region.uses(&variable.name);
                Some((test(variable)?, is_coincidence.then_some(anchor)))
            })
        };
        let by_holder = || {
            let mut holders = self.holders.iter();
            holders.find_map(|holder| {
                first(*holder, &|variable| types::path_to(unit, variable, holder.address, 1))
            })
        };
        let by_argument = || {
            let mut clauses = self.holders.iter().chain([&self.own]);
            clauses.find_map(|anchor| Some((region.argument(anchor.clause)?.to_owned(), None)))
        };
        let by_address = || {
            first(self.own, &|variable| {
                // A COMMON block begins where its first member does.
                let points_here = || {
                    types::target(unit, variable) == Some(self.base.unwrap_or(address))
                        && types::layout(unit, variable.of_type).is_none_or(|(size, _)| self.bytes <= size)
                };
                types::path_to(unit, variable, address, self.bytes)
                    .or_else(|| points_here().then(|| variable.name.clone()))
            })
        };
        let by_order = || Some((pointer?.to_owned(), None));
        by_holder().or_else(by_argument).or_else(by_order).or_else(by_address)
    }

    /// A symbol does not tell a structure's members apart, so it names only what begins with it or is reached through all of it.
    fn by_symbol(&self, code: &Code) -> Option<Name> {
        let holders = self
            .holders
            .iter()
            .filter(|holder| code.symbol_at(holder.address).is_some_and(|(_, within)| within == 0));
        holders.chain([&self.own]).find_map(|anchor| {
            let name = names::variable(code.symbol_at(anchor.address)?.0);
            Some((name, Some(*anchor))).filter(|(name, _)| !name.is_empty())
        })
    }
}

impl Variable {
    fn address(&self) -> Option<usize> {
        if let Some(Location::Memory(address)) = self.location { Some(address) } else { None }
    }

    /// Its first word.
    fn value(&self) -> Option<usize> {
        match self.location? {
            Location::Memory(address) => peek(address),
            Location::Value(value) => Some(value),
        }
    }
}
