//! Takes C++ names and declarations apart as text.

use kernel_args::__build::without_tags;

/// A name without its namespaces and classes.
pub(crate) fn unqualified(name: &str) -> &str {
    split_outside_brackets(name, "::").pop().unwrap_or(name)
}

/// `Gemm::Params` for `Gemm<float, 4>::Params`.
pub(crate) fn without_arguments(name: &str) -> String {
    let scopes = split_outside_brackets(name, "::").into_iter();
    scopes.map(|scope| split_outside_brackets(scope, "<")[0]).collect::<Vec<_>>().join("::")
}

/// Splits C++ text at each `separator` that no bracket encloses.
pub(crate) fn split_outside_brackets<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
        match c {
            '(' | '<' | '[' | '{' => depth += 1,
            ')' | '>' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Splits C++ text into identifiers or numbers, and single characters between them.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let word = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(token)
    })
}

pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Whether a variable is one of the dozens of empty objects that NVIDIA's headers define.
pub fn is_from_toolkit(name: &str) -> bool {
    let name = without_tags(name);
    let scope = name.trim_start_matches(['(', ' ', ':']).split_once("::");
    matches!(scope, Some(("cuda" | "cub" | "thrust" | "cute" | "cutlass", _)))
}
