//! Reads the line markers of a preprocessed source, which say what file each line came from.

use std::collections::BTreeSet;

/// The files that the text came from. nvcc's own dependency list covers only one architecture.
pub(crate) fn included_files(text: &str) -> BTreeSet<String> {
    text.lines().filter_map(marked_file).collect()
}

/// The file of a line marker: `# 1 "file" 1` from GCC and Clang, `#line 1 "file"` from MSVC.
fn marked_file(line: &str) -> Option<String> {
    let rest = line.strip_prefix("# 1 \"").or_else(|| line.strip_prefix("#line 1 \""))?;
    Some(rest.rsplit_once('"')?.0.replace("\\\\", "\\").replace("\\\"", "\""))
}
