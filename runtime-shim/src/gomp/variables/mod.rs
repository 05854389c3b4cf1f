//! Names the data of a construct's clauses, by finding the variable that lies there or points there.
//!
//! Only names leave here. Where the evidence does not settle on one, there is none.

mod frame;
mod scopes;
mod types;

use super::abi::{Clause, Clauses, Role};
use super::code::{Code, Unit};
use crate::guard::lock;
use frame::{Frame, peek};
use offscope_trace::names;
use rustc_hash::FxHashMap;
use scopes::{Location, Region, Variable};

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

/// By clause. This must be called from within the construct's call.
pub fn name(code: &Code, caller: usize, region: usize, clauses: Clauses) -> Vec<Option<Name>> {
    let clauses: Vec<_> = clauses.iter().collect();
    let bases: Vec<_> = clauses
        .iter()
        .map(|clause| {
            matches!(clause.role, Role::Pointer | Role::Attached).then(|| peek(clause.address)).flatten()
        })
        .collect();
    let sought: Vec<_> = (0..clauses.len()).map(|index| Sought::new(&clauses, &bases, index)).collect();
    let from_debug_information = code.with_unit(caller - 1, |unit| {
        let frame = Frame::of(caller, code).filter(|_| sought.iter().any(Option::is_some))?;
        // A location that the call destroys is said to hold until the call's last byte.
        let (mut variables, region) =
            scopes::read(code, unit, &frame, code.linked(caller - 2), code.linked(region));
        recall_homes(&mut lock(&code.homes), &frame, &mut variables, &clauses);
        let pointers = pointers_in_order(unit, &variables, &region, &clauses).unwrap_or_default();
        let among = |sought: &Sought| {
            sought.among(unit, &variables, &region, pointers.get(&sought.own.clause).copied())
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
    let is_taken =
        |address| clauses.iter().any(|clause| clause.role == Role::Attached && clause.address == address);
    for variable in variables {
        if let Some(below) = variable
            .address()
            .filter(|address| is_taken(*address))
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
    let (targets, pointers): (Vec<_>, Vec<_>) =
        (clauses.iter().enumerate().filter(is_unexplained).collect(), region.pointers().collect());
    let has_members =
        clauses.iter().any(|clause| matches!(clause.role, Role::Structure | Role::Attached | Role::Pointer));
    let pairs = || targets.iter().zip(pointers.iter().rev());
    // Any pointer whose value is known must be the nearest below its data.
    let value = |name: &str| types::target(unit, variables.iter().find(|variable| variable.name == name)?);
    let agrees = pairs().all(|((_, clause), name)| {
        let is_nearer = |other: usize, own| own < other && other <= clause.address;
        value(name).is_none_or(|own| {
            own <= clause.address
                && !pointers.iter().filter_map(|name| value(name)).any(|other| is_nearer(other, own))
        })
    });
    (targets.len() == pointers.len() && !has_members && agrees)
        .then(|| pairs().map(|((index, _), name)| (*index, *name)).collect())
}

impl Sought {
    fn new(clauses: &[Clause], bases: &[Option<usize>], index: usize) -> Option<Self> {
        let anchor = |clause: usize| Anchor { clause, address: clauses[clause].address };
        let data = Some(clauses[index])
            .filter(|data| matches!(data.role, Role::Data | Role::Private | Role::Sought))?;
        let leads_here = |other: &usize| {
            bases[*other].is_some_and(|base| base.wrapping_add(clauses[*other].size) == data.address)
        };
        // Two clauses may name the same data, and each has its own pointer after it.
        let pointer = (index..clauses.len()).chain(0..index).find(leads_here).filter(|_| data.address != 0);
        let descriptor = Some(index + 1)
            .filter(|next| clauses.get(*next).is_some_and(|next| next.role == Role::Descriptor));
        Some(Self {
            own: anchor(index),
            bytes: data.size,
            holders: descriptor.into_iter().chain(pointer).map(anchor).collect(),
            base: pointer.and_then(|pointer| bases[pointer]),
        })
    }

    /// `pointer` is the one that the order of the region's variables gives.
    fn among(
        &self,
        unit: Unit,
        variables: &[Variable],
        region: &Region,
        pointer: Option<&str>,
    ) -> Option<Name> {
        let address = self.own.address;
        // The region's own variables come first, then the innermost, and the file's last.
        let mut ranked: Vec<_> = variables.iter().collect();
        ranked.sort_by_key(|variable| !region.uses(&variable.name));
        let first = |anchor: Anchor, test: &dyn Fn(&Variable) -> Option<String>| {
            ranked.iter().find_map(|variable| {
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
