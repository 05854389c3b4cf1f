//! Follows the types of variables to their members and targets.

use super::scopes::{Entry, Variable};
use crate::gomp::code::{Reader, Unit};
use crate::gomp::peek::peek;
use gimli::{AttributeValue, DwAt, UnitOffset};

/// Far above the nesting of real types, which damaged debug information could make endless.
const MOST_STEPS: usize = 16;

/// An attribute of the entry, or of the declaration that it completes.
fn attribute(unit: Unit, entry: &Entry, name: DwAt) -> Option<AttributeValue<Reader>> {
    let mut entry = entry.clone();
    for _ in 0..MOST_STEPS {
        if let Some(value) = entry.attr_value(name).ok()? {
            return Some(value);
        }
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        entry = unit
            .unit
            .entry(links.into_iter().find_map(|link| reference(entry.attr_value(link).ok()??))?)
            .ok()?;
    }
    None
}

pub fn reference(value: AttributeValue<Reader>) -> Option<UnitOffset> {
    if let AttributeValue::UnitRef(offset) = value { Some(offset) } else { None }
}

fn number(entry: &Entry, name: DwAt) -> Option<usize> {
    Some(entry.attr_value(name).ok()??.udata_value()? as usize)
}

pub fn name(unit: Unit, entry: &Entry) -> Option<String> {
    Some(unit.attr_string(attribute(unit, entry, gimli::DW_AT_name)?).ok()?.to_string_lossy().into_owned())
}

/// The type of an entry, without aliases and qualifiers.
pub fn of(unit: Unit, entry: &Entry) -> Option<UnitOffset> {
    let mut offset = reference(attribute(unit, entry, gimli::DW_AT_type)?)?;
    for _ in 0..MOST_STEPS {
        let entry = unit.unit.entry(offset).ok()?;
        let is_alias = matches!(
            entry.tag(),
            gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
        );
        if !is_alias {
            return Some(offset);
        }
        offset = reference(entry.attr_value(gimli::DW_AT_type).ok()??)?;
    }
    None
}

fn tag(unit: Unit, of_type: UnitOffset) -> Option<gimli::DwTag> {
    Some(unit.entry(of_type).ok()?.tag())
}

pub fn is_pointer(unit: Unit, of_type: UnitOffset) -> bool {
    matches!(tag(unit, of_type), Some(gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type))
}

pub fn is_structure(unit: Unit, of_type: UnitOffset) -> bool {
    matches!(tag(unit, of_type), Some(gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type))
}

/// A Fortran array that lies where the first word of its descriptor points.
fn has_descriptor(entry: &Entry) -> bool {
    matches!(entry.attr_value(gimli::DW_AT_data_location), Ok(Some(_)))
}

fn is_fortran(unit: Unit) -> bool {
    unit.name.is_some_and(|name| offscope_trace::names::is_fortran(&name.to_string_lossy()))
}

pub fn children<R>(unit: Unit, parent: UnitOffset, mut visit: impl FnMut(&Entry) -> Option<R>) -> Option<R> {
    let mut tree = unit.entries_tree(Some(parent)).ok()?;
    let mut children = tree.root().ok()?.children();
    while let Some(child) = children.next().ok()? {
        if let found @ Some(_) = visit(child.entry()) {
            return found;
        }
    }
    None
}

/// `None` where it is known only at run time.
fn size(unit: Unit, of_type: UnitOffset, steps: usize) -> Option<usize> {
    let entry = unit.unit.entry(of_type).ok().filter(|entry| steps < MOST_STEPS && !has_descriptor(entry))?;
    if entry.tag() != gimli::DW_TAG_array_type {
        return number(&entry, gimli::DW_AT_byte_size);
    }
    let mut bytes = size(unit, of(unit, &entry)?, steps + 1);
    children(unit, of_type, |dimension| {
        let bound = |name| match dimension.attr_value(name).ok()?? {
            AttributeValue::Sdata(value) => Some(value),
            value => value.udata_value()?.try_into().ok(),
        };
        let lower = bound(gimli::DW_AT_lower_bound).unwrap_or(is_fortran(unit).into());
        let extent =
            bound(gimli::DW_AT_upper_bound).and_then(|upper| usize::try_from(upper.checked_sub(lower)?).ok());
        bytes = bytes.zip(extent).and_then(|(bytes, extent)| bytes.checked_mul(extent + 1));
        None::<()>
    });
    bytes
}

/// The size and alignment of a number, a text, or an array of them.
pub fn layout(unit: Unit, of_type: UnitOffset) -> Option<(usize, usize)> {
    let mut element = unit.unit.entry(of_type).ok()?;
    if element.tag() == gimli::DW_TAG_array_type {
        element = unit.unit.entry(of(unit, &element)?).ok()?;
    }
    let bytes = number(&element, gimli::DW_AT_byte_size)?;
    let alignment = match (element.tag(), element.attr_value(gimli::DW_AT_encoding).ok()?) {
        (gimli::DW_TAG_string_type, _) => 1,
        (gimli::DW_TAG_base_type, Some(AttributeValue::Encoding(gimli::DW_ATE_complex_float))) => bytes / 2,
        (gimli::DW_TAG_base_type, _) => bytes,
        _ => return None,
    };
    Some((size(unit, of_type, 0)?, alignment))
}

/// Where the array begins that a variable points to, describes, or is.
pub fn target(unit: Unit, variable: &Variable) -> Option<usize> {
    let entry = unit.unit.entry(variable.of_type).ok()?;
    match entry.tag() {
        gimli::DW_TAG_array_type if !has_descriptor(&entry) => variable.address(),
        gimli::DW_TAG_array_type | gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type => {
            variable.value()
        }
        _ => None,
    }
}

/// The start and size of each range of which [`path_to`] or [`target`] may tell.
pub fn reach(unit: Unit, variable: &Variable) -> impl Iterator<Item = (usize, usize)> {
    let bytes = |of_type: Option<UnitOffset>| of_type.and_then(|of_type| size(unit, of_type, 0)).unwrap_or(1);
    let behind = |of_type| of(unit, &unit.unit.entry(of_type).ok().filter(|_| is_pointer(unit, of_type))?);
    let (target, pointee) = (target(unit, variable), behind(variable.of_type));
    let is_reference = tag(unit, variable.of_type) == Some(gimli::DW_TAG_reference_type);
    let further = pointee.filter(|_| is_reference).and_then(behind);
    [
        variable.address().map(|start| (start, bytes(Some(variable.of_type)))),
        target.map(|start| (start, bytes(pointee))),
        further.and_then(|_| Some((peek(target?)?, bytes(further)))),
    ]
    .into_iter()
    .flatten()
    .map(|(start, bytes)| (start, bytes.max(1)))
}

/// The variable or member that holds a range, as the program would write it: `a`, `grid.cells` or `grid->cells`.
pub fn path_to(unit: Unit, variable: &Variable, address: usize, bytes: usize) -> Option<String> {
    let name = &variable.name;
    let inside = |start: usize, of_type| member_path(unit, of_type, address.checked_sub(start)?, bytes, 0);
    if let Some(path) = variable.address().and_then(|start| inside(start, variable.of_type)) {
        return Some(format!("{name}{path}"));
    }
    let pointer = unit.unit.entry(variable.of_type).ok().filter(|_| is_pointer(unit, variable.of_type))?;
    let (mut start, mut of_type) = (variable.value()?, of(unit, &pointer)?);
    let is_reference = pointer.tag() == gimli::DW_TAG_reference_type;
    if !is_reference && !is_structure(unit, of_type) {
        return None;
    } else if is_reference && is_pointer(unit, of_type) && start != address {
        (start, of_type) = (peek(start)?, of(unit, &unit.unit.entry(of_type).ok()?)?);
    }
    let path = inside(start, of_type)?;
    Some(match path.strip_prefix('.') {
        Some(member) if name == "this" || name == "__closure" => member.trim_start_matches("__").to_owned(),
        Some(member) if !is_reference => format!("{name}->{member}"),
        _ => format!("{name}{path}"),
    })
}

/// What follows an object's name to reach its smallest member that holds the range. `None` if the object does not.
fn member_path(unit: Unit, of_type: UnitOffset, offset: usize, bytes: usize, steps: usize) -> Option<String> {
    let Some(size) = size(unit, of_type, steps) else { return (offset == 0).then(String::new) };
    if offset.checked_add(bytes.max(1))? > size {
        return None;
    } else if !is_structure(unit, of_type) || (offset, bytes) == (0, size) {
        return Some(String::new());
    }
    let found = children(unit, of_type, |member| {
        let within = offset.checked_sub(number(member, gimli::DW_AT_data_member_location)?)?;
        let rest = member_path(unit, of(unit, member)?, within, bytes, steps + 1)?;
        Some(match name(unit, member) {
            // The insides of the standard library's containers mean nothing to their users.
            Some(name) if name.starts_with("_M_") => String::new(),
            Some(name) => format!("{}{name}{rest}", if is_fortran(unit) { '%' } else { '.' }),
            None => rest,
        })
    });
    Some(found.unwrap_or_default())
}
