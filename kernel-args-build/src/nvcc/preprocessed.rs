//! Reads a source as the preprocessor leaves it: with no comments and no macros.

use std::collections::BTreeSet;
use std::ops::Range;

use super::run::UNIT;

/// What `__global__` expands to.
const GLOBAL: &str =
    if cfg!(windows) { "__declspec(__global__)" } else { "__attribute__((global))" };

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

/// Where a kernel or a kernel template is defined.
pub(crate) struct KernelDefinition {
    /// From after `__global__` up to the body.
    pub head: Range<usize>,
    /// With its braces.
    pub body: Range<usize>,
}

pub(crate) fn kernel_definitions(text: &str) -> Vec<KernelDefinition> {
    let mut definitions: Vec<KernelDefinition> = Vec::new();
    for (at, _) in text.match_indices(GLOBAL) {
        if definitions.last().is_none_or(|last| last.body.end <= at) {
            definitions.extend(definition(text, at + GLOBAL.len()));
        }
    }
    definitions
}

/// `None` for a mere declaration.
fn definition(text: &str, start: usize) -> Option<KernelDefinition> {
    let (mut at, mut depth, mut body) = (start, 0, None);
    loop {
        match text.as_bytes().get(at)? {
            b';' if depth == 0 => return None,
            b'{' if depth == 0 => (depth, body) = (1, Some(at)),
            b'{' | b'(' => depth += 1,
            b'}' if depth == 1 => {
                return Some(KernelDefinition { head: start..body?, body: body?..at + 1 });
            }
            b'}' | b')' => depth -= 1,
            b'"' | b'\'' => at = literal_end(text, at)?,
            _ => {}
        }
        at += 1;
    }
}

/// The closing quote of the literal whose opening quote is at `start`.
fn literal_end(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_token = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\'');
    let prefix = &bytes[start - bytes[..start].iter().rev().take_while(is_token).count()..start];
    match (prefix, bytes[start]) {
        // It separates digits, as in `1'000`.
        ([b'0'..=b'9', ..], b'\'') => Some(start),
        ([.., b'R'], b'"') => {
            let end = format!("){}\"", text[start + 1..].split_once('(')?.0);
            Some(start + text[start..].find(&end)? + end.len() - 1)
        }
        (_, quote) => {
            let mut at = start + 1;
            while *bytes.get(at)? != quote {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            Some(at)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_literals_and_parentheses_do_not_count() {
        let body = r#"{ f("}\"", '}', '\'', 1'000'0, R"x(")})x", [] { ; }); { é; } }"#;
        let text = format!("{GLOBAL} void a(int); {GLOBAL} void b(S s = {{}}) {body} int c;");
        let found: Vec<_> =
            kernel_definitions(&text).into_iter().map(|k| (&text[k.head], &text[k.body])).collect();
        assert_eq!(found, [(" void b(S s = {}) ", body)]);
    }
}
