//! The user's source files, where they are at hand and still as they were compiled.

use crate::symbols::{Place, Symbols};
use offscope_trace::definition::{FileStamp, Module};
use offscope_trace::units::Bytes;
use std::sync::Arc;

/// A larger file is no one's source.
const LARGEST_FILE: Bytes = Bytes(64 << 20);
/// The most lines of one directive, and characters of one quotation.
const QUOTED_LINES: usize = 8;
const QUOTED_CHARACTERS: usize = 400;

/// A file as some code names it. Another program may have another file of that name.
pub(crate) struct Source {
    named_by: Module,
    lines: Option<Arc<[String]>>,
}

impl Symbols {
    /// The lines of a file that has been named in a place.
    pub(crate) fn lines(&mut self, file: &str) -> Option<Arc<[String]>> {
        let module = self.lookups.module_of(file)?;
        if let Some(known) = self.sources.get(file).filter(|known| known.named_by == *module) {
            return known.lines.clone();
        }
        let source = Source { named_by: module.clone(), lines: self.read(file) };
        self.sources.entry(file.to_owned()).insert_entry(source).get().lines.clone()
    }

    fn read(&mut self, file: &str) -> Option<Arc<[String]>> {
        let (paths, compiled) = self.whereabouts(file)?;
        let path = paths.into_iter().find(|path| path.is_file())?;
        FileStamp::of(&path).filter(|stamp| stamp.modified <= compiled && stamp.size <= LARGEST_FILE)?;
        Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).lines().map(str::to_owned).collect())
    }

    /// The statement or directive at a place, on one line.
    pub(crate) fn quote(&mut self, place: &Place) -> Option<String> {
        let first = place.line?.checked_sub(1)? as usize;
        let lines = self.lines(place.file.as_ref()?)?;
        let mut words = Vec::new();
        for line in lines.get(first..)?.iter().take(QUOTED_LINES).map(|line| line.trim()) {
            let continued = line.strip_suffix(['\\', '&']);
            words.extend(continued.unwrap_or(line).split_whitespace());
            if continued.is_none() {
                break;
            }
        }
        let mut text = words.join(" ");
        if let Some((end, _)) = text.char_indices().nth(QUOTED_CHARACTERS) {
            text.replace_range(end.., "…");
        }
        Some(text).filter(|text| !text.is_empty())
    }
}

/// The variables in a directive's `reduction` clauses.
pub(crate) fn reduced(directive: &str) -> Vec<String> {
    let code = directive.split("//").next().unwrap_or(directive);
    let clauses = code.split("reduction").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('('));
    let mut names = Vec::new();
    for clause in clauses {
        let (mut depth, mut outside) = (0, String::new());
        for character in clause.chars() {
            match character {
                ')' if depth == 0 => break,
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                _ if depth == 0 => outside.push(character),
                _ => {}
            }
        }
        // The list follows the one colon that is no part of a scope's two.
        let outside = outside.replace("::", "\0");
        let list = outside.split_once(':').map_or("", |(_, list)| list);
        names.extend(
            list.split(',').map(|item| item.trim().replace('\0', "::")).filter(|name| !name.is_empty()),
        );
    }
    names
}

/// A name without its last subscripts: `a[0:n]`, `a[:n]` and `a(1:n)` are all `a`.
pub(crate) fn stem(name: &str) -> &str {
    let mut depth = 0usize;
    let stem = name.trim_end_matches(|c| {
        let is_subscript = depth > 0 || c == ']' || c == ')';
        depth = depth + usize::from(c == ']' || c == ')') - usize::from(depth > 0 && (c == '[' || c == '('));
        is_subscript
    });
    if stem.is_empty() { name } else { stem }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_stem_keeps_members_apart() {
        let names = ["a", "a[0:n]", "a[i[2]][:m]", "a(1:f(n))", "s[i].x[0:n]", "(strided sections)"];
        assert_eq!(names.map(stem), ["a", "a", "a", "a", "s[i].x", "(strided sections)"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn clauses_as_people_type_them(
            names in prop::collection::vec("(ns::)?[a-z_]{1,6}", 1..4),
            operator in "\\+|max|&&|task, \\*|my::merge",
            section in "|\\[0:n\\]|\\[:f\\(a, b\\)\\]",
            gap in " ?",
        ) {
            let list = names.iter().map(|name| format!("{name}{section}")).collect::<Vec<_>>().join(&format!(",{gap}"));
            let text = format!("#pragma omp for map(to: x[0:n]) reduction{gap}({operator}{gap}:{gap}{list}) reduction(+: last) // reduction(+: no)");
            prop_assert_eq!(reduced(&text), [names, vec!["last".to_owned()]].concat());
        }

        #[test]
        fn any_text_is_read(text in "(reduction|[():,\\[\\] aé]){0,20}") {
            prop_assert!(reduced(&text).iter().all(|name| !name.is_empty()));
        }
    }
}
