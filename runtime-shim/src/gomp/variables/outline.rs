//! Where a compilation unit describes its static variables and each function, so that no construct reads all of it.

use super::scopes::MOST_DEPTH;
use crate::gomp::code::{Reader, Unit};
use crate::spans::Spans;
use gimli::UnitOffset;

/// An entry, and how deep it lies.
type Part = (UnitOffset, usize);

#[derive(Default)]
pub struct Outline {
    statics: Vec<Part>,
    /// Those that lie in no other function.
    functions: Vec<Part>,
    /// The code of each of them, and of the functions nested in it.
    code: Spans,
}

impl Outline {
    pub fn of(unit: Unit) -> Self {
        let (mut outline, mut ranges) = (Self::default(), Vec::new());
        if let Ok(mut tree) = unit.entries_tree(None) {
            tree.root().into_iter().for_each(|root| _ = outline.scan(unit, root, false, 0, &mut ranges));
        }
        outline.code.fill(ranges.into_iter());
        outline
    }

    /// The static variables, and the functions that hold some code.
    pub fn around(&self, addresses: [u64; 2]) -> impl Iterator<Item = Part> {
        let mut functions: Vec<_> =
            addresses.iter().flat_map(|address| self.code.holding(*address as usize)).collect();
        functions.sort_unstable();
        functions.dedup();
        self.statics.iter().copied().chain(functions.into_iter().map(|function| self.functions[function]))
    }

    fn scan(
        &mut self,
        unit: Unit,
        node: gimli::EntriesTreeNode<Reader>,
        is_in_function: bool,
        depth: usize,
        ranges: &mut Vec<(usize, usize, usize)>,
    ) -> Option<()> {
        let mut children = node.children();
        while let Some(child) = children.next().ok().filter(|_| depth < MOST_DEPTH)? {
            let (entry, part) = (child.entry(), (child.entry().offset(), depth));
            let is_function = entry.tag() == gimli::DW_TAG_subprogram;
            match entry.tag() {
                gimli::DW_TAG_subprogram => {
                    self.functions.extend((!is_in_function).then_some(part));
                    let mut own = unit.die_ranges(entry).ok();
                    while let Some(gimli::Range { begin, end }) =
                        own.as_mut().and_then(|own| own.next().ok()?)
                    {
                        ranges.push((
                            begin as usize,
                            end.saturating_sub(begin) as usize,
                            self.functions.len() - 1,
                        ));
                    }
                }
                gimli::DW_TAG_variable | gimli::DW_TAG_common_block if !is_in_function => {
                    let is_declaration = entry.tag() == gimli::DW_TAG_variable
                        && !matches!(entry.attr_value(gimli::DW_AT_location), Ok(Some(_)));
                    self.statics.extend((!is_declaration).then_some(part));
                    continue;
                }
                gimli::DW_TAG_namespace | gimli::DW_TAG_module | gimli::DW_TAG_lexical_block => {}
                // The function of a lambda lies in its type.
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type if is_in_function => {}
                _ => continue,
            }
            self.scan(unit, child, is_in_function || is_function, depth + 1, ranges);
        }
        Some(())
    }
}
