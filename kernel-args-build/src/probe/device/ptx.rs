//! The debug sections of PTX. Stopping at PTX spares the slow debug run of ptxas, which also
//! refuses some kernels that fit only once they are optimised.

use crate::error::{Result, bail};
use crate::model::part_of;

/// The code, and the debug sections that follow it and are most of the text.
pub(super) fn split(ptx: &str) -> (&str, &str) {
    ptx.split_at(section_start(ptx, ".debug_"))
}

/// The bytes of `.global .b8 name[8] = {0, 63};`, less any zeros at the end. `None` if it holds an
/// address.
pub(super) fn initial_bytes(variable: &str) -> Option<Vec<u8>> {
    let Some((head, values)) = variable.split_once('=') else { return Some(Vec::new()) };
    let values = values.trim_matches([' ', '{', '}', ';']).split(',');
    let bytes = values.map(|value| value.trim().parse().ok()).collect::<Option<Vec<u8>>>()?;
    let bytes = part_of(&bytes, 0, bytes.len()).to_vec();
    (bytes.is_empty() || head.contains(" .b8 ")).then_some(bytes)
}

/// Where the first section whose name has this prefix starts, or else the end.
fn section_start(ptx: &str, prefix: &str) -> usize {
    let mut starts = ptx.match_indices(".section");
    let start = starts.find(|(at, word)| ptx[at + word.len()..].trim_start().starts_with(prefix));
    start.map_or(ptx.len(), |(at, _)| at)
}

/// The bytes of a section that is written as `.b8`, `.b32` and `.b64` data. Labels read as zero.
pub(super) fn section(ptx: &str, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in ptx[section_start(ptx, name)..].lines().skip(1) {
        // Most lines are a single byte, and a build script runs unoptimised.
        if let Some(Ok(byte)) = line.strip_prefix(".b8 ").map(str::parse) {
            bytes.push(byte);
            continue;
        }
        let line = line.split("//").next().unwrap_or(line).trim();
        if line.ends_with('}') {
            break;
        }
        let (width, values) = match line.split_once([' ', '\t']) {
            Some((".b8", values)) => (1, values),
            Some((".b16", values)) => (2, values),
            Some((".b32", values)) => (4, values),
            Some((".b64", values)) => (8, values),
            None if matches!(line, "" | "{") || line.ends_with(':') => continue,
            _ => bail!("`{line}` in {name} has a form that is not known"),
        };
        for value in values.split(',').map(str::trim) {
            let is_label = !value.starts_with(|c: char| c.is_ascii_digit() || c == '-');
            let Ok(value) = (if is_label { Ok(0) } else { value.parse::<i128>() }) else {
                bail!("`{line}` in {name} has a number in a form that is not known");
            };
            bytes.extend_from_slice(&value.to_le_bytes()[..width]);
        }
    }
    Ok(bytes)
}
