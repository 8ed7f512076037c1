//! A type as the source would write it, for docs and reports.

use super::facts::qualified;
use crate::probe::dwarf::{Id, Tree};

pub(super) fn spell(tree: &Tree, id: Option<Id>) -> String {
    let Some(id) = id else { return "void".to_owned() };
    let (entry, inner) = (&tree[id], || spell(tree, tree[id].ty));
    let qualify = |word: &str| match inner() {
        inner if inner.ends_with(['*', '&']) || inner.ends_with("__") => format!("{inner} {word}"),
        inner => format!("{word} {inner}"),
    };
    match entry.tag {
        gimli::DW_TAG_pointer_type => inner() + "*",
        _ if entry.is_reference() => inner() + "&",
        gimli::DW_TAG_const_type => qualify("const"),
        gimli::DW_TAG_volatile_type => qualify("volatile"),
        gimli::DW_TAG_restrict_type => inner() + " __restrict__",
        gimli::DW_TAG_array_type => inner() + "[]",
        gimli::DW_TAG_subroutine_type => inner() + " function",
        _ => qualified(tree, id),
    }
}
