//! Figures as people read them: three digits and a decimal unit.

use offscope_trace::settings::Numbers;
use offscope_trace::units::{Bytes, Nanos};

pub fn duration(time: Nanos) -> String {
    scaled(time.0 as f64, &[" ns", " µs", " ms", " s"])
}

pub fn bytes(size: Bytes) -> String {
    scaled(size.0 as f64, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

pub fn rate(bytes_per_second: f64) -> String {
    bytes(Bytes(bytes_per_second as u64)) + "/s"
}

pub fn number(value: f64) -> String {
    if value.abs() < 1000.0 && value.fract() != 0.0 {
        format!("{value:.2}")
    } else {
        scaled(value, &["", " k", " M", " G", " T"])
    }
}

/// In full, with commas.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A count and a noun that takes an s.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn share(part: Nanos, whole: Nanos) -> String {
    format!("{:.1}%", 100.0 * part.0 as f64 / whole.0.max(1) as f64)
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$}{}", units[unit])
}

/// Rising numbers as ranges, such as `0,4-7`, cut short where they would fill a line.
pub fn runs_of(numbers: &[u32]) -> String {
    const LONGEST: usize = 60;
    let mut text = Numbers::from_iter(numbers.iter().copied()).to_string();
    if let Some(end) = text.get(LONGEST..).and_then(|_| text[..LONGEST].rfind(',')) {
        text.replace_range(end.., ",…");
    }
    text
}
