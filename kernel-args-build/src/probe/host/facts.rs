//! What the entry of a type does not say by itself: its full name, its alignment, and how it is passed.

use std::collections::{HashMap, HashSet};

use crate::probe::dwarf::{Entry, Facts, Id, Tree};

/// For each struct, union and enum that these functions lead to.
pub(super) fn facts(tree: &Tree, functions: impl Iterator<Item = Id>) -> HashMap<Id, Facts> {
    let (mut open, mut seen) = (Vec::from_iter(functions), HashSet::new());
    let (mut facts, mut typedefs) = (HashMap::new(), HashMap::new());
    while let Some(id) = open.pop() {
        if !seen.insert(id) {
            continue;
        }
        let entry = &tree[id];
        let is_part = |it: &&Entry| it.is_member() || it.tag == gimli::DW_TAG_formal_parameter;
        open.extend(tree.all_children(id).filter(is_part).filter_map(|it| it.ty));
        open.extend(entry.ty.into_iter().chain(entry.declared_at));
        if let (gimli::DW_TAG_typedef, Some(ty)) = (entry.tag, entry.ty) {
            typedefs.entry(ty).or_insert(id);
        }
    }
    for id in seen.into_iter().filter(|&id| tree[id].is_definition()) {
        let encoding = tree[id].ty.and_then(|ty| tree[tree.bare(ty)].encoding);
        let signed = matches!(encoding, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char));
        // `typedef struct { .. } Options` goes by the typedef.
        let named = if tree[id].name.is_some() { Some(&id) } else { typedefs.get(&id) };
        let qualified_name = named.map(|&id| qualified(tree, id));
        let align = alignment(tree, id);
        facts.insert(id, Facts { entry: id, align, signed, initial: None, qualified_name });
    }
    facts
}

pub(super) fn qualified(tree: &Tree, id: Id) -> String {
    let scopes = std::iter::successors(Some(id), |&id| tree.declaration(id).parent);
    let mut names: Vec<_> = (scopes.map(|id| &tree[id]))
        .take_while(|entry| entry.tag != gimli::DW_TAG_compile_unit)
        .map(|entry| match &entry.name {
            // nvcc gives an anonymous namespace a name.
            Some(name) if !name.starts_with("_GLOBAL__N") => name,
            _ if entry.tag == gimli::DW_TAG_namespace => "(anonymous namespace)",
            _ => "{unnamed}",
        })
        .collect();
    names.reverse();
    names.join("::")
}

/// Only one that the source states is recorded. Packing shows in the offsets and the size.
fn alignment(tree: &Tree, id: Id) -> usize {
    let entry = &tree[id];
    if let Some(align) = entry.align {
        return align;
    }
    if !entry.is_definition() || entry.tag == gimli::DW_TAG_enumeration_type {
        return match entry.ty {
            _ if entry.is_pointer() => 8,
            Some(inner) => alignment(tree, inner),
            None => entry.size.max(1),
        };
    }
    let (mut largest, mut limit) = (1, 1 << entry.size.max(1).trailing_zeros());
    for member in tree.all_children(id).filter(|it| it.is_member()) {
        let align = member_alignment(tree, member);
        let offset = member.number.unwrap_or(0) as usize;
        largest = largest.max(align);
        if !offset.is_multiple_of(align) {
            limit = limit.min(1 << offset.trailing_zeros());
        }
    }
    largest.min(limit)
}

/// Whether it fills two registers, and has its alignment from a member.
pub(super) fn is_aligned_pair(tree: &Tree, id: Id) -> bool {
    let id = tree.bare(id);
    let mut members = tree.all_children(id).filter(|it| it.is_member());
    tree[id].size == 16 && members.any(|it| member_alignment(tree, it) == 16)
}

fn member_alignment(tree: &Tree, member: &Entry) -> usize {
    member.align.or_else(|| Some(alignment(tree, member.ty?))).unwrap_or(1)
}

/// Whether C++ passes a value of this type as C would.
pub(super) fn is_plain_data(tree: &Tree, id: Id) -> bool {
    let id = tree.bare(id);
    let entry = &tree[id];
    if let Some(is_by_value) = entry.is_by_value {
        return is_by_value;
    }
    if entry.tag == gimli::DW_TAG_array_type {
        return entry.ty.is_none_or(|item| is_plain_data(tree, item));
    }
    let own_name = entry.name.as_deref().and_then(|name| name.split('<').next());
    let is_copy = |function: &Entry| {
        let params = tree.children(function.id, gimli::DW_TAG_formal_parameter);
        let is_own = |ty: &Entry| ty.is_reference() && ty.ty.is_some_and(|to| tree.bare(to) == id);
        function.name.as_deref() == own_name
            && params.filter_map(|it| it.ty).nth(1).is_some_and(|ty| is_own(&tree[tree.bare(ty)]))
    };
    tree.all_children(id).all(|child| {
        let name = child.name.as_deref().unwrap_or_default();
        match child.tag {
            _ if child.is_member() => {
                !child.is_virtual_table() && child.ty.is_none_or(|ty| is_plain_data(tree, ty))
            }
            gimli::DW_TAG_subprogram => {
                child.is_implicit || !(name.starts_with('~') || is_copy(child))
            }
            _ => true,
        }
    })
}
