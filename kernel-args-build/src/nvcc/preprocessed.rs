//! Reads the line markers of a preprocessed source, which say what file each line came from.

use std::collections::BTreeSet;

use super::run::UNIT;

/// The files that the text came from. nvcc's own dependency list covers only one architecture.
pub(crate) fn included_files(text: &str) -> BTreeSet<String> {
    text.lines().filter_map(marked_file).collect()
}

/// The file of a line marker: `# 1 "file" 1` from GCC and Clang, `#line 1 "file"` from MSVC.
fn marked_file(line: &str) -> Option<String> {
    let rest = line.strip_prefix("# 1 \"").or_else(|| line.strip_prefix("#line 1 \""))?;
    Some(rest.rsplit_once('"')?.0.replace("\\\\", "\\").replace("\\\"", "\""))
}

/// The lines of code after the headers that nvcc puts before every source, less those of the
/// system's headers, which GCC and Clang mark with a 3.
pub(crate) fn users_lines(text: &str) -> impl Iterator<Item = &str> {
    let start = text.rfind(&format!(" 1 \"{UNIT}.cu\"")).and_then(|at| text[..at].rfind('#'));
    let mut is_system = false;
    text[start.unwrap_or(0)..].lines().filter(move |line| {
        if line.starts_with("# ") {
            is_system = line.rsplit('"').next().is_some_and(|flags| flags.contains('3'));
        }
        !is_system && !line.starts_with('#')
    })
}
