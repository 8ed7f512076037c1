//! The check at run time, which shows both sides of a mismatch.

use std::fmt::Write;

use super::arguments::Arguments;
use super::difference::{Difference, is_placed_for_it};
use super::offsets::Placement;
use super::spelling::hidden;
use super::text::Text;
use crate::image::{Arch, Slot, names};
use crate::{Error, ErrorKind, Result};

/// How many rows are shown on each side of the first difference.
const CONTEXT: usize = 24;

pub(in crate::image) fn compare(
    arguments: Arguments,
    symbol: Option<&str>,
    arch: Arch,
    slots: &[Slot],
) -> Result<()> {
    let Some(difference) = Difference::first(arguments.fields, slots, arch.sm) else {
        return Ok(());
    };
    let mut reason = Text::new();
    difference.explain(arguments, slots, &mut reason);
    let message = format!(
        "{} does not match {} ({arch})\n\n{}\n{}",
        arguments.subject(),
        names::subject(symbol),
        table(arguments, slots, arch.sm, difference.index),
        reason.as_str(),
    );
    Err(Error::new(ErrorKind::Mismatch, message))
}

fn table(arguments: Arguments, slots: &[Slot], sm: u32, marked: usize) -> String {
    let extent = |size, offset| {
        String::from(Text::new().count(size, "byte").str(" at ").number(offset).as_str())
    };
    let fields = arguments.fields;
    let placement = Placement::closest(fields, slots, sm);
    let count = fields.len().max(slots.len());
    let shown = marked.saturating_sub(CONTEXT)..count.min(marked + CONTEXT + 1);
    let gap = || ["", "...", "", ""].map(String::from);

    let mut rows = vec![["", arguments.noun(), "Rust", "kernel"].map(String::from)];
    rows.extend((shown.start > 0).then(gap));
    let marked_row = rows.len() + marked - shown.start;
    let mut end = 0;
    for index in 0..shown.end {
        let mut row = [index.to_string(), "-".into(), "-".into(), "-".into()];
        if let Some(field) = fields.get(index) {
            let offset = match slots.get(index) {
                Some(slot) if index < marked && is_placed_for_it(field) => slot.offset,
                _ => placement.offset(field, end),
            };
            end = offset + field.size();
            let colon = if field.name().is_empty() { "" } else { ": " };
            row[1] = [field.name(), colon, field.type_name()].concat();
            row[2] = extent(field.size(), offset);
            let hidden = hidden(field.type_name(), field.__type());
            row[2].extend(hidden.map(|(prefix, name)| format!(", {prefix}{name}")));
        }
        if let Some(slot) = slots.get(index) {
            row[3] = extent(slot.size, slot.offset);
            row[3].extend(slot.type_name().map(|name| format!(", {name}")));
            row[3].extend(slot.name.map(|name| format!(" {name}")));
        }
        rows.extend(shown.contains(&index).then_some(row));
    }
    rows.extend((shown.end < count).then(gap));

    let with_mark = |(number, [index, field, rust, kernel]): (usize, [String; 4])| {
        let mark = if number == marked_row { "<- first difference" } else { "" };
        [index, field, rust, kernel, mark.to_owned()]
    };
    columns(&Vec::from_iter(rows.into_iter().enumerate().map(with_mark)))
}

/// Lines up rows, each of which starts with an index and ends with a mark that may be empty.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let mut table = String::new();
    for row in rows {
        let mut line = format!("  {:>1$}  ", row[0], widths[0]);
        (1..N - 1).for_each(|column| _ = write!(line, "{:1$}   ", row[column], widths[column]));
        _ = writeln!(table, "{}", format!("{line} {}", row[N - 1]).trim_end());
    }
    table
}
