//! Reads the members of a struct or a union and the values of an enum, or why Rust cannot mirror it.

use std::collections::HashMap;

use super::reader::{Reader, readable};
use super::tree::{Entry, Id};
use crate::model::{Definition, Member, Shape, Type, part_of};
use crate::spelling::unqualified;

const UNKNOWN_FORM: &str = "nvcc describes part of it in a way that is not known here";
const HOST_LAMBDA: &str =
    "it is a `__host__ __device__` lambda, which holds a pointer to its host form";
const SMALLEST_HOLE: usize = 4;

impl Reader<'_> {
    pub(super) fn define(&mut self, id: Id) {
        let name = self.names[&id].clone();
        if self.definitions.contains_key(&name) {
            return;
        }
        let facts = self.facts.get(&id);
        let id = facts.map_or(id, |facts| facts.entry);
        let entry = &self.tree[id];
        let mut members = Vec::new();
        let mut flaw = self.add_members(id, 0, &name, &mut members);
        if self.is_doubtful
            && facts.is_some_and(|facts| self.has_hole(&members, entry.size, facts.align))
        {
            flaw = flaw.or(Some("nvcc's debug information does not account for all of its bytes"));
        }
        let shape = match (entry.tag, flaw) {
            _ if entry.size == 0 => Shape::Incomplete,
            (gimli::DW_TAG_enumeration_type, _) => {
                self.enumeration(id).unwrap_or(Shape::Opaque(UNKNOWN_FORM))
            }
            (gimli::DW_TAG_union_type, _) => Shape::Opaque("it is a union"),
            (_, Some(why)) => Shape::Opaque(why),
            (_, None) => Shape::Struct,
        };
        let natural = match shape {
            Shape::Enum { .. } => entry.size,
            _ => Member::largest_alignment(&members, &self.definitions)
                .min(1 << entry.size.max(1).trailing_zeros()),
        };
        let align = facts.map_or(natural, |facts| facts.align);
        // A lambda cannot be asked about, but it has no initialisers.
        let is_lambda = flaw == Some(HOST_LAMBDA) || unqualified(&name).starts_with("{lambda");
        let initial = facts.map_or(is_lambda.then(Vec::new), |facts| facts.initial.clone());
        // Nor can an anonymous union, which starts as this struct has it.
        for member in members.iter().filter(|member| member.name.is_none()) {
            if let Type::Defined(name) = &member.ty
                && let Some(union) = self.definitions.get_mut(name)
            {
                let own = |bytes| part_of(bytes, member.offset, union.size).to_vec();
                union.initial = initial.as_deref().map(own);
            }
        }
        let (size, measured) = (entry.size, facts.is_some());
        let definition = Definition { size, align, measured, shape, members, initial };
        self.definitions.insert(name, definition);
    }

    /// Adds the members of `id`, which sits at `start`. Returns why Rust cannot mirror them.
    fn add_members(
        &mut self,
        id: Id,
        start: usize,
        owner: &str,
        members: &mut Vec<Member>,
    ) -> Option<&'static str> {
        let tree = self.tree;
        let (mut flaw, mut end, mut base_end) = (None, start, start);
        let is_union = tree[id].tag == gimli::DW_TAG_union_type;
        for member in tree.all_children(id).filter(|child| !takes_no_room(child)) {
            let offset = member.number.or(is_union.then_some(0));
            let (true, Some(ty), Some(offset)) = (member.is_member(), member.ty, offset) else {
                flaw = flaw.or(Some(UNKNOWN_FORM));
                continue;
            };
            let (inner, offset) = (&tree[tree.bare(ty)], start + offset as usize);
            if member.name.is_none() && inner.is_pointer() {
                flaw = Some(HOST_LAMBDA);
            } else if member.is_bit_field || (member.name.is_none() && !inner.is_definition()) {
                flaw = Some("it has bit-fields");
            } else if member.is_virtual_table() {
                flaw = Some("it has a virtual table");
            } else if offset < end && !is_union {
                flaw = flaw.or(Some("its members overlap"));
            } else if offset < base_end && !is_union {
                flaw = flaw.or(Some("it reuses the tail padding of a base"));
            }
            if member.is_base()
                || (member.name.is_none() && inner.tag == gimli::DW_TAG_structure_type)
            {
                let first = members.len();
                flaw = flaw.or(self.add_members(tree.bare(ty), offset, owner, members));
                // A base whose tail may be reused has an entry of its own, with an unpadded size.
                if first < members.len() {
                    let align = Member::largest_alignment(&members[first..], &self.definitions);
                    base_end = offset + inner.size.next_multiple_of(align);
                }
                continue;
            }
            if member.name.is_none()
                && inner.tag == gimli::DW_TAG_union_type
                && let Some(first) = self.synonyms(tree.bare(ty), offset, owner)
            {
                end = offset + inner.size;
                members.extend(first);
                continue;
            }
            let context = format!("{owner}.{}", member.name.as_deref().unwrap_or("anonymous"));
            let ty = self.value(ty, &context);
            end = offset + ty.extent(&self.definitions).0;
            // A flexible array takes no room.
            if end > offset || ty.is_unknown() {
                members.push(Member { name: member.name.clone(), offset, ty });
            }
        }
        flaw
    }

    /// The first names of an anonymous union that only gives the same values several names, as
    /// `union { float x, red; }` does.
    fn synonyms(&mut self, union: Id, start: usize, owner: &str) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        if self.add_members(union, start, owner, &mut members).is_some() {
            return None;
        }
        let values = |members: &[Member]| {
            let values = members.iter().flat_map(|it| it.ty.items(it.offset, &self.definitions));
            values.map(|(offset, ty)| (offset, ty.clone())).collect::<Vec<_>>()
        };
        let (all, mut end) = (values(&members), start);
        members.retain(|member| {
            let is_first = member.offset >= end;
            if is_first {
                end = member.offset + member.ty.extent(&self.definitions).0;
            }
            is_first
        });
        let kept: HashMap<usize, Type> = values(&members).into_iter().collect();
        all.iter().all(|(offset, ty)| kept.get(offset) == Some(ty)).then_some(members)
    }

    /// Whether the members leave a gap that no alignment explains. The known releases of nvcc
    /// leave out only empty bases, so there such a gap is padding.
    fn has_hole(&self, members: &[Member], size: usize, align: usize) -> bool {
        let ends = members.iter().map(|m| m.offset + m.ty.extent(&self.definitions).0);
        let starts = members.iter().map(|member| member.offset).chain([size]);
        let mut gaps = [0].into_iter().chain(ends).zip(starts);
        !members.is_empty()
            && gaps.any(|(end, next)| {
                next >= end + SMALLEST_HOLE && next > end.next_multiple_of(align)
            })
    }

    fn enumeration(&self, id: Id) -> Option<Shape> {
        let tree = self.tree;
        let enumerators = || tree.children(id, gimli::DW_TAG_enumerator);
        let any_negative =
            || enumerators().any(|enumerator| enumerator.number.is_some_and(i128::is_negative));
        let signed = self.facts.get(&id).map_or_else(any_negative, |facts| facts.signed);
        // The sign of a value's encoding is not that of the enum.
        let unused = 128usize.saturating_sub(8 * tree[id].size);
        let values = enumerators().map(|enumerator| {
            let high = enumerator.number? << unused;
            let value = if signed {
                high >> unused
            } else {
                (high.cast_unsigned() >> unused).cast_signed()
            };
            Some((unqualified(&readable(enumerator)).to_owned(), value))
        });
        Some(Shape::Enum { signed, values: values.collect::<Option<_>>()? })
    }
}

/// Whether a struct's or an enum's child is known to say nothing about its bytes.
fn takes_no_room(child: &Entry) -> bool {
    let tags = [
        gimli::DW_TAG_enumerator,
        gimli::DW_TAG_subprogram,
        gimli::DW_TAG_template_type_parameter,
        gimli::DW_TAG_template_value_parameter,
        gimli::DW_TAG_GNU_template_parameter_pack,
        gimli::DW_TAG_GNU_template_template_param,
        gimli::DW_TAG_imported_declaration,
        gimli::DW_TAG_const_type,
        gimli::DW_TAG_typedef,
        gimli::DW_TAG_variable,
    ];
    child.is_definition() || tags.contains(&child.tag)
}
