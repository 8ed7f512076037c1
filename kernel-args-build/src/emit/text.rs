//! Pieces of Rust source, laid out as rustfmt would leave them.

use kernel_args::__build::without_tags;

use super::rust_type::RustType;
use crate::error::printable;
use crate::spelling::{is_word, split_outside_brackets, tokens};

const WIDTH: usize = 100;

pub(super) struct Field {
    pub name: String,
    pub ty: RustType,
    /// Paragraphs.
    pub docs: Vec<String>,
    /// What goes between the `#[` and the `]`.
    pub attribute: Option<String>,
    pub offset: usize,
}

/// A name as inline code in a doc comment.
pub(super) fn code(text: &str) -> String {
    format!("`{}`", printable(&without_tags(text)).replace('`', "'"))
}

pub(super) fn docs(indent: &str, paragraphs: &[String]) -> String {
    let lines = |paragraph: &String| {
        paragraph.lines().map(|line| format!("{indent}/// {line}\n")).collect::<String>()
    };
    paragraphs.iter().map(lines).collect::<Vec<_>>().join(&format!("{indent}///\n"))
}

/// `head`, such as `pub struct Name`, and the fields.
pub(super) fn structure(head: &str, fields: &[Field]) -> String {
    if fields.is_empty() {
        return item(&["dead_code"], &format!("{head} {{}}\n"));
    }
    let lines = fields.iter().map(|Field { name, ty, docs: paragraphs, attribute, .. }| {
        let attribute =
            attribute.as_ref().map(|text| format!("    #[{text}]\n")).unwrap_or_default();
        format!("{}{attribute}    pub {name}: {},\n", docs("    ", paragraphs), ty.text)
    });
    let mut allowed = vec!["dead_code"];
    if fields
        .iter()
        .any(|field| field.name.contains(char::is_uppercase) || field.name.contains("__"))
    {
        allowed.push("non_snake_case");
    }
    if fields.iter().any(|field| field.ty.text.matches(['<', '[']).count() > 3) {
        allowed.push("clippy::type_complexity");
    }
    item(&allowed, &format!("{head} {{\n{}}}\n", lines.collect::<String>()))
}

/// Puts attributes before an item: the lints to allow, and a skip if rustfmt would break a line, or
/// might respace the user's terms.
pub(super) fn item(allowed: &[&str], text: &str) -> String {
    let is_long = |line: &str| line.len() > WIDTH && !line.trim_start().starts_with("///");
    let has_terms =
        |line: &str| line.trim_start().starts_with("#[kernel_args(") && line.contains(['=', ',']);
    let skip = if text.lines().any(|line| is_long(line) || has_terms(line)) {
        "#[rustfmt::skip]\n"
    } else {
        ""
    };
    let allow = if allowed.is_empty() {
        String::new()
    } else {
        format!("#[allow({})]\n", allowed.join(", "))
    };
    format!("{allow}{skip}{text}")
}

/// An `assert_layout!`. rustfmt leaves a macro with braces alone.
pub(super) fn assert_layout(
    ty: &str,
    size: usize,
    align: Option<usize>,
    fields: &[Field],
) -> String {
    let align = align.map(|align| format!(" align = {align},")).unwrap_or_default();
    let mut rows = vec![String::new()];
    for Field { name, offset, .. } in fields {
        let entry = format!(" {name}: {offset},");
        match rows.last_mut() {
            Some(row) if row.is_empty() || row.len() + entry.len() <= WIDTH - 8 => *row += &entry,
            _ => rows.push(entry),
        }
    }
    let offsets = match &rows[..] {
        [row] if row.is_empty() => String::new(),
        [row] if row.len() < WIDTH - 20 => {
            format!("    offsets = {{{} }},\n", row.trim_end_matches(','))
        }
        rows => format!("    offsets = {{\n       {}\n    }},\n", rows.join("\n       ")),
    };
    format!("::kernel_args::assert_layout! {{\n    {ty}, size = {size},{align}\n{offsets}}}\n")
}

/// A C function's head and its parameters, on one line if they fit.
pub(super) fn prototype(head: &str, params: &[String]) -> String {
    match params.join(", ") {
        list if head.len() + list.len() < 94 => format!("{head}({list})"),
        _ => format!("{head}(\n    {})", params.join(",\n    ")),
    }
}

/// A C declaration of `name`, from nvcc's spelling of its type.
pub(super) fn declaration(spelling: &str, name: &str) -> String {
    let kept =
        tokens(spelling).filter(|token| !matches!(*token, "struct" | "class" | "union" | "enum"));
    let ty = kept.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    let ty = ty
        .replace("< ::", "<")
        .replace("( ::", "(")
        .replace(" ::", " ")
        .replace("( *", "(*")
        .replace(" >", ">");
    // The name of a pointer to an array or a function goes inside the parentheses.
    let before = split_outside_brackets(&ty, "(")[0].len();
    let (left, right) = ty.split_at(ty[before..].find(')').map_or(ty.len(), |at| before + at));
    let space =
        if left.ends_with(|c| is_word(c) || c == '>') && !name.is_empty() { " " } else { "" };
    format!("{left}{space}{name}{right}")
}
