//! Cuts PTX into statements.

use crate::images::Problem;

#[derive(Clone, Copy)]
pub enum Statement<'a> {
    Open,
    Close,
    Label(&'a str),
    /// A directive or an instruction, without its semicolon.
    Text(&'a str),
}

/// These end with their line.
const WITHOUT_SEMICOLON: [&str; 6] = [".loc", ".file", ".version", ".target", ".address_size", "@@DWARF"];

/// The text with spaces in place of its comments.
pub fn without_comments(bytes: &[u8]) -> String {
    let (mut text, mut at) = (bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).to_vec(), 0);
    while let Some(found) = memchr::memchr2(b'/', b'"', &text[at..]) {
        at += found;
        let rest = &mut text[at..];
        let length = match rest {
            [b'"', after @ ..] => memchr::memchr2(b'"', b'\n', after).map(|end| end + 2),
            [b'/', b'/', ..] => memchr::memchr(b'\n', rest),
            [b'/', b'*', after @ ..] => memchr::memmem::find(after, b"*/").map(|end| end + 4),
            _ => Some(1),
        };
        let length = length.unwrap_or(rest.len());
        if rest[0] == b'/' && length > 1 {
            rest[..length].fill(b' ');
        }
        at += length;
    }
    String::from_utf8_lossy(&text).into_owned()
}

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// Each statement with the number of braces around it.
pub fn each<'a>(text: &'a str, mut visit: impl FnMut(Statement<'a>, usize)) -> Result<(), Problem> {
    let cut = || Problem::damaged("the PTX ends within a statement or function");
    let (mut rest, mut depth) = (text, 0usize);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '\0');
        let bytes = rest.as_bytes();
        let name = bytes.iter().take_while(|byte| is_in_name(**byte)).count();
        let has_directive = |directive: &&str| {
            rest.strip_prefix(*directive).is_some_and(|after| after.starts_with([' ', '\t']))
        };
        let length = match bytes.first() {
            None => return if depth == 0 { Ok(()) } else { Err(cut()) },
            Some(b'{') => {
                visit(Statement::Open, depth);
                depth += 1;
                1
            }
            Some(b'}') => {
                depth = depth
                    .checked_sub(1)
                    .ok_or_else(|| Problem::damaged("the PTX closes a brace too many"))?;
                visit(Statement::Close, depth);
                1
            }
            _ if rest[name..].trim_ascii_start().starts_with(':') => {
                visit(Statement::Label(&rest[..name]), depth);
                rest.find(':').unwrap_or(name) + 1
            }
            _ if WITHOUT_SEMICOLON.iter().any(has_directive) => {
                let end = memchr::memchr(b'\n', bytes).unwrap_or(bytes.len());
                visit(Statement::Text(rest[..end].trim_ascii_end()), depth);
                end
            }
            _ if has_directive(&".section") => memchr::memchr(b'}', bytes).ok_or_else(cut)? + 1,
            _ => {
                // A function's head ends at its brace, and a variable's value may have braces.
                let first =
                    if depth == 0 { memchr::memchr3(b';', b'{', b'=', bytes).ok_or_else(cut)? } else { 0 };
                let is_head = depth == 0 && bytes[first] == b'{';
                let end = if is_head { first } else { memchr::memchr(b';', bytes).ok_or_else(cut)? };
                visit(Statement::Text(&rest[..end]), depth);
                end + usize::from(!is_head)
            }
        };
        rest = &rest[length..];
    }
}

/// The names, registers and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii() || !is_in_name(c as u8)).filter(|word| !word.is_empty())
}
