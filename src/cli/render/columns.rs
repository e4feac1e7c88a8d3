//! Columns that line up.

use console::{Alignment, measure_text_width, pad_str, style};

use crate::util::text;

/// An empty header draws none.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = (!header.is_empty()).then(|| header.iter().map(|title| style(title).bold().to_string()).collect());
    let rows: Vec<Vec<String>> = header.into_iter().chain(rows).collect();
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(|column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max().unwrap_or(0)
        })
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None))
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_string()
            + "\n"
    };
    rows.iter().map(line).collect()
}

/// A cell for a value that may be unknown.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Labels beside their values, indented. A label with no value, or an empty one, is left out.
pub fn labelled<'a>(pairs: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let rows = pairs
        .into_iter()
        .filter_map(|(label, value)| Some(vec![label.into(), value.filter(|value| !value.is_empty())?]));
    indented(&[], rows)
}

pub fn indented(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    text::indent(&table(header, rows), 2)
}
