//! Whether a signature from the build step still describes a kernel in an image.

use super::constant::ConstSignature;
use super::offsets::{MAP_ALIGNS, Placement, admits_align, is_tensor_map};
use super::types::Known;
use crate::__private::{Kind, Type};
use crate::Param;
use crate::image::{Arch, Slot};

/// The first thing in which `source` contradicts the `slots` of code for `arch`.
pub(in crate::image) fn contradiction(
    source: &ConstSignature,
    arch: Arch,
    slots: &[Slot],
) -> Option<String> {
    let declared = source.params();
    if declared.len() != slots.len() {
        let (stated, actual) = (declared.len(), slots.len());
        return Some(format!(
            "the number of parameters is {stated} there, but {actual} in the image"
        ));
    }
    let fields: Vec<_> = declared.iter().map(as_field).collect();
    let placement = Placement::closest(&fields, slots, arch.sm);
    // A signature that was made from a cubin has offsets for one architecture, and no alignments.
    let has_alignments = declared.iter().all(|slot| slot.align.is_some());
    let mut end = 0;
    for (index, ((stated, field), slot)) in declared.iter().zip(&fields).zip(slots).enumerate() {
        let offset = match has_alignments {
            true => placement.offset(field, end),
            false if source.sm == arch.sm => stated.offset,
            false => slot.offset,
        };
        let is_aligned = !has_alignments || slot.align.is_none_or(|to| admits_align(field, to));
        if (stated.size, offset) != (slot.size, slot.offset)
            || !is_aligned
            || classes_conflict(stated.known, slot.known)
            || classes_conflict(slot.known, stated.known)
        {
            let name = stated.name.map_or(index.to_string(), |name| format!("`{name}`"));
            let (there, here) = (describe(stated, offset), describe(slot, slot.offset));
            return Some(format!("parameter {name} is {there} there, but {here} in the image"));
        }
        end = slot.end();
    }
    None
}

/// A field that goes where the parameter does, whichever toolkit built the image.
fn as_field(slot: &Slot) -> Param {
    let kind = if let Known::Is(kind) = slot.known { kind } else { Kind::Opaque };
    let field = |align| Param::__unnamed("", Type::new(slot.size, align, kind));
    field(if is_tensor_map(&field(1)) { MAP_ALIGNS[0] } else { slot.align.unwrap_or(1) })
}

/// Whether `a` is a float or a pointer, and `b` cannot be. The symbol vouches for the finer points
/// of a mangled name.
fn classes_conflict(a: Known, b: Known) -> bool {
    match (a, b) {
        (_, Known::Nothing | Known::Is(Kind::Opaque)) => false,
        (Known::Is(Kind::Float { .. }), _) => !matches!(b, Known::Is(Kind::Float { .. })),
        (Known::Is(Kind::Pointer { .. }), Known::Is(kind)) => !matches!(kind, Kind::Pointer { .. }),
        _ => false,
    }
}

fn describe(slot: &Slot, offset: usize) -> String {
    let bytes = if slot.size == 1 { "byte" } else { "bytes" };
    let ty = slot.type_name().map(|name| format!("`{name}`, ")).unwrap_or_default();
    let align = slot.align.map(|align| format!(", aligned to {align}")).unwrap_or_default();
    format!("({ty}{} {bytes} at {offset}{align})", slot.size)
}
