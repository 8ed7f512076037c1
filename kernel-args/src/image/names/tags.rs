//! The parts of a C++ name that nobody writes in source, and that differ between builds.

/// `text` without its tags: anonymous namespaces, nvcc's `_INTERNAL_<hash>` around what is static,
/// the inline namespaces that list a build's architectures, such as `CUB_300001_SM_800_900`, and
/// ABI tags, in which Numba keeps its flags.
pub fn without_tags(text: &str) -> String {
    let text = text.replace("(anonymous namespace)::", "");
    let mut pieces = text.split("[abi:");
    let first = pieces.next();
    let after_tags = pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, after)| after));
    let text: String = first.into_iter().chain(after_tags).collect();
    let pieces = text.split_inclusive("::").map(|piece| {
        let Some(scope) = piece.strip_suffix("::") else { return piece };
        let before = scope.trim_end_matches(is_word);
        if is_tag(&scope[before.len()..]) { before } else { piece }
    });
    pieces.collect()
}

fn is_tag(scope: &str) -> bool {
    let versioned = ["CUB_", "THRUST_", "_V_"].iter().find_map(|start| scope.strip_prefix(start));
    scope.starts_with("_INTERNAL_")
        || versioned.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Demangled template arguments as source has them: `<plus>` for `<&plus(float, float)>`. The
/// parentheses of a function type come after a space, and stay.
pub(super) fn as_in_source(name: &str) -> String {
    let (mut out, mut depth) = (String::new(), 0);
    for c in name.chars() {
        let follows_name = out.ends_with(|c| is_word(c) || c == '>');
        match c {
            '(' if depth > 0 || follows_name => depth += 1,
            ')' if depth > 0 => depth -= 1,
            '&' if out.trim_end().ends_with(['<', ',']) => {}
            _ if depth == 0 => out.push(c),
            _ => {}
        }
    }
    out
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
