//! Lays out text: columns, paragraphs and pages.

use super::units::count;
use offscope_trace::text::printable;
use textwrap::core::display_width;

pub const WIDTH: usize = 100;
/// A column of names is never squeezed below this.
const NARROWEST: usize = 16;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

pub(crate) use row;

pub fn known<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or("unknown".to_owned(), show)
}

/// The sections that are not empty, and then the warnings.
pub fn page(mut sections: Vec<String>, warnings: &[String]) -> String {
    sections.push(warnings.iter().map(|warning| paragraph("Warning: ", &format!("{warning}."))).collect());
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// Tells of the rows that are not shown, and which of offscope's commands shows them.
pub fn more(command: &str, total: usize, shown: usize) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        rest => format!("  and {} more: see `offscope {command} --all`\n", count(rest as u64)),
    }
}

/// A [`table`] of the first rows, unless there are none.
pub fn listing(
    command: &str,
    names: usize,
    heading: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    limit: usize,
) -> String {
    let (total, heading) = (rows.len(), heading.iter().map(|cell| cell.to_string()).collect());
    match total {
        0 => String::new(),
        _ => {
            table(names, [heading].into_iter().chain(rows.take(limit)).collect())
                + &more(command, total, limit)
        }
    }
}

/// The first `names` columns hold names: they stand at the left, and are shortened to fit.
pub fn table(names: usize, rows: Vec<Vec<String>>) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| display_width(cell))
            .max()
            .unwrap_or(0)
            .min(WIDTH)
    };
    let mut widths: Vec<_> = (0..columns).map(widest).collect();
    while widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH + 2
        && let Some(width) = widths.iter_mut().take(names).max().filter(|width| **width > NARROWEST)
    {
        *width -= 1;
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let cell = shortened(cell, *width);
            let padding = " ".repeat(width.saturating_sub(display_width(&cell)));
            if column < names { cell + &padding } else { padding + &cell }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Keeps both ends: a name's start and its line or subscript both tell it from others.
fn shortened(text: &str, width: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    if characters.len() <= width {
        return text.to_owned();
    }
    let (head, tail) = ((width - 1) / 2, width / 2);
    characters[..head].iter().chain(&['…']).chain(&characters[characters.len() - tail..]).collect()
}

/// A paragraph whose first line begins with `lead`, and whose others are indented.
pub fn paragraph(lead: &str, text: &str) -> String {
    textwrap::fill(
        &printable(text),
        textwrap::Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent("    ")
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

/// A line of source.
pub fn quotation(line: &str) -> String {
    const LEAD: &str = "    | ";
    format!("{LEAD}{}\n", shortened(&printable(line), WIDTH - LEAD.len()))
}
