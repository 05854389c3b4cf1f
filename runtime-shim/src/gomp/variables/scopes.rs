//! The variables that debug information puts in scope at a call, and those of a region's function.

use super::frame::Frame;
use super::outline::Outline;
use super::types;
use crate::gomp::code::{Code, Reader, Unit};
use gimli::{AttributeValue, Operation, UnitOffset};
use rustc_hash::{FxHashMap, FxHashSet};

pub type Entry<'a> = gimli::DebuggingInformationEntry<'a, 'a, Reader>;

/// Far above the nesting of real scopes and of inlined calls.
pub const MOST_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub enum Location {
    Memory(usize),
    /// It has no address, and this value.
    Value(usize),
}

pub struct Variable {
    pub entry: gimli::UnitSectionOffset,
    pub name: String,
    pub of_type: UnitOffset,
    /// None where the compiler has lost track of it.
    pub location: Option<Location>,
    pub is_global: bool,
}

/// The variables of the function into which a region was outlined.
#[derive(Default)]
pub struct Region {
    names: FxHashSet<String>,
    /// By the clause through which each comes, where its location tells. A structure has no name
    /// here, since its clause may stand for any of its members.
    arguments: FxHashMap<usize, Option<String>>,
    /// The other pointers that the construct declares, and not a statement inside.
    pub pointers: Vec<String>,
}

impl Region {
    pub fn uses(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn argument(&self, clause: usize) -> Option<&str> {
        self.arguments.get(&clause)?.as_deref()
    }

    pub fn has_argument(&self, clause: usize) -> bool {
        self.arguments.contains_key(&clause)
    }
}

/// The variables come innermost first. Both addresses are as the file counts them.
pub fn read(
    code: &Code,
    unit: Unit,
    outline: &Outline,
    frame: &Frame,
    call: u64,
    region: u64,
) -> (Vec<Variable>, Region) {
    let mut walk = Walk { code, unit, frame, call, region, variables: Vec::new(), used: Region::default() };
    for (offset, depth) in outline.around([call, region]) {
        if let Ok(mut tree) = unit.entries_tree(Some(offset)) {
            tree.root().into_iter().for_each(|root| _ = walk.visit(root, Within::File, depth));
        }
    }
    walk.variables.sort_by_key(|(depth, variable)| (variable.is_global, std::cmp::Reverse(*depth)));
    (walk.variables.into_iter().map(|(_, variable)| variable).collect(), walk.used)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    File,
    Caller,
    Region {
        depth: usize,
    },
    /// Another function, in which those that matter may be nested.
    Other,
}

struct Walk<'a> {
    code: &'a Code,
    unit: Unit<'a>,
    frame: &'a Frame,
    call: u64,
    region: u64,
    variables: Vec<(usize, Variable)>,
    used: Region,
}

impl Walk<'_> {
    fn visit(&mut self, node: gimli::EntriesTreeNode<Reader>, within: Within, depth: usize) -> Option<()> {
        let entry = node.entry();
        let inner = match (entry.tag(), within) {
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, _) => {
                return self.add(entry, within, depth);
            }
            (gimli::DW_TAG_subprogram, _) if self.covers(entry, self.region) => Within::Region { depth },
            (
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block,
                _,
            ) if self.covers(entry, self.call) => {
                self.add_commons_of_origin(entry, depth + 1);
                Within::Caller
            }
            (gimli::DW_TAG_lexical_block, Within::Region { .. }) => within,
            (gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block, _) => Within::Other,
            (gimli::DW_TAG_common_block, Within::File | Within::Caller) => {
                self.add_common(entry, within, depth);
                within
            }
            (gimli::DW_TAG_namespace | gimli::DW_TAG_module | gimli::DW_TAG_common_block, _) => within,
            // The function of a lambda lies in its type.
            (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type, Within::Caller | Within::Other) => {
                Within::Other
            }
            _ => return None,
        };
        let mut children = node.children();
        while let Some(child) = children.next().ok().filter(|_| depth < MOST_DEPTH)? {
            self.visit(child, inner, depth + 1);
        }
        Some(())
    }

    fn covers(&self, entry: &Entry, address: u64) -> bool {
        let Ok(mut ranges) = self.unit.die_ranges(entry) else { return false };
        std::iter::from_fn(|| ranges.next().ok()?).any(|range| (range.begin..range.end).contains(&address))
    }

    /// The copy of a procedure that was inlined or cloned does not repeat its COMMON blocks.
    fn add_commons_of_origin(&mut self, copy: &Entry, depth: usize) -> Option<()> {
        let origin = types::reference(copy.attr_value(gimli::DW_AT_abstract_origin).ok()??)?;
        types::children(self.unit, origin, |child| {
            if child.tag() == gimli::DW_TAG_common_block {
                self.add_common(child, Within::Caller, depth + 1);
            }
            None
        })
    }

    /// gfortran often gives the members of a COMMON block no locations. They lie in order, each aligned,
    /// which is trusted only if it fills the block's symbol exactly.
    fn add_common(&mut self, block: &Entry, within: Within, depth: usize) -> Option<()> {
        let unit = self.unit;
        let symbol = unit.attr_string(block.attr_value(gimli::DW_AT_linkage_name).ok()??).ok()?;
        let (start, bytes) = self.code.variable(&symbol.to_string_lossy())?;
        let (mut members, mut end) = (Vec::new(), 0usize);
        let mut tree = unit.entries_tree(Some(block.offset())).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            let (entry, of_type) = (child.entry(), types::of(unit, child.entry())?);
            let (size, alignment) = types::layout(unit, of_type)?;
            let offset = end.checked_next_multiple_of(alignment)?;
            end = offset.checked_add(size)?;
            let variable = Variable {
                entry: entry.offset().to_unit_section_offset(&unit),
                name: types::name(unit, entry)?,
                of_type,
                location: Some(Location::Memory(start.checked_add(offset)?)),
                is_global: within == Within::File,
            };
            members.push((depth, variable));
        }
        (end == bytes).then(|| self.variables.extend(members))
    }

    fn add(&mut self, entry: &Entry, within: Within, depth: usize) -> Option<()> {
        let unit = self.unit;
        let location = entry.attr_value(gimli::DW_AT_location).ok()?;
        if within == Within::Other || (within == Within::File && location.is_none()) {
            return None;
        }
        // gfortran calls the data of the dummy array `u` `u.0`.
        let name =
            Some(types::name(unit, entry)?.split('.').next()?.to_owned()).filter(|name| !name.is_empty())?;
        let of_type = types::of(unit, entry)?;
        let Within::Region { depth: outermost } = within else {
            let here = |range: gimli::Range| range.begin <= self.call + 1 && self.call < range.end;
            let mut expressions = expressions(unit, location).filter(|(range, _)| range.is_none_or(here));
            let location =
                expressions.find_map(|(_, expression)| self.frame.evaluate(expression, unit.encoding()));
            self.variables.push((
                depth,
                Variable {
                    entry: entry.offset().to_unit_section_offset(&unit),
                    name,
                    of_type,
                    location,
                    is_global: within == Within::File,
                },
            ));
            return None;
        };
        let at_entry = |range: gimli::Range| range.begin == self.region;
        let mut expressions = expressions(unit, location).filter(|(range, _)| range.is_none_or(at_entry));
        match expressions.find_map(|(_, expression)| argument(expression, unit.encoding())) {
            Some(clause) => {
                let known = self.used.arguments.entry(clause).or_default();
                *known = known.take().or_else(|| (!types::is_structure(unit, of_type)).then(|| name.clone()));
            }
            None if depth == outermost + 1 && types::is_pointer(unit, of_type) => {
                self.used.pointers.push(name.clone())
            }
            None => {}
        }
        self.used.names.insert(name);
        None
    }
}

/// Each with the code for which it holds, unless that is all.
fn expressions(
    unit: Unit,
    location: Option<AttributeValue<Reader>>,
) -> impl Iterator<Item = (Option<gimli::Range>, gimli::Expression<Reader>)> + use<> {
    let mut list = location.and_then(|location| unit.attr_locations(location).ok()?);
    let listed =
        std::iter::from_fn(move || list.as_mut()?.next().ok()?).map(|entry| (Some(entry.range), entry.data));
    location.and_then(|location| location.exprloc_value()).map(|only| (None, only)).into_iter().chain(listed)
}

/// The clause of a variable that lies at an address from the region's array of arguments. That array
/// is in its register on entry, or without optimisation in the frame.
fn argument(expression: gimli::Expression<Reader>, encoding: gimli::Encoding) -> Option<usize> {
    use Operation::*;
    const FIRST_ARGUMENT: gimli::Register = gimli::X86_64::RDI;
    let mut operations = expression.operations(encoding);
    let operations: Vec<_> = std::iter::from_fn(|| operations.next().ok()?).collect();
    let (start, rest) = match operations.as_slice() {
        [RegisterOffset { register: FIRST_ARGUMENT, offset, .. }, rest @ ..] => {
            (u64::try_from(*offset).ok()?, rest)
        }
        [FrameOffset { .. }, Deref { .. }, rest @ ..] => (0, rest),
        _ => return None,
    };
    let offset = match rest {
        [Deref { .. }] => start,
        [PlusConstant { value }, Deref { .. }] => start + value,
        _ => return None,
    };
    Some(offset as usize / size_of::<usize>())
}
