//! Keeps names from the traced program from acting on a terminal or a shell.

/// Control characters, line breaks and changes of direction.
fn acts(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters and changes of direction written as escapes.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `value` as indented JSON. Its names keep their characters, but none is written so that it could act.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string_pretty(value)?;
    // Those below a space are escapes already, and the others occur only within strings.
    let is_raw = |c: char| c > ' ' && acts(c);
    if !text.contains(is_raw) {
        return Ok(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_raw(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Ok(safe)
}

/// A path as one argument of a command that we suggest. It is printable, which quotes alone would not make it.
pub fn argument(path: &std::path::Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let bytes = [if bytes.starts_with(b"-") { &b"./"[..] } else { b"" }, bytes].concat();
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./:@_".contains(c);
    match str::from_utf8(&bytes) {
        Ok(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Ok(text) if !text.contains(acts) => format!("'{}'", text.replace('\'', "'\\''")),
        _ => format!("$'{}'", bytes.escape_ascii()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::os::unix::ffi::OsStrExt;

    const HOSTILE: &str = "[-a1é =$`'\"\\\\!*~\n\x1b\x7f\u{9b}\u{200f}\u{202e}]{0,8}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn json_is_printable_and_gives_the_name_back(name in HOSTILE) {
            let text = json(&[&name]).unwrap();
            prop_assert!(text.lines().all(|line| printable(line) == line));
            prop_assert_eq!(serde_json::from_str::<[String; 1]>(&text).unwrap(), [name]);
        }

        #[test]
        fn a_shell_gives_an_argument_back(name in HOSTILE, stray in prop::option::weighted(0.2, 128..=255u8)) {
            let bytes = [name.as_bytes(), stray.as_slice()].concat();
            let word = argument(std::ffi::OsStr::from_bytes(&bytes).as_ref());
            prop_assert_eq!(&printable(&word), &word);
            let said = std::process::Command::new("bash").args(["-c", &format!("printf '<%s>' {word}")]).output().unwrap();
            let lead: &[u8] = if name.starts_with('-') { b"<./" } else { b"<" };
            prop_assert_eq!(said.stdout, [lead, &bytes, b">"].concat());
        }
    }
}
