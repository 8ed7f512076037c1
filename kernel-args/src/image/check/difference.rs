//! The first place where a struct and a kernel disagree, and a sentence about it.

use super::arguments::Arguments;
use super::members;
use super::offsets::{PORTABLE_ALIGN, Placement, admits_align};
use super::part::Part;
use super::spelling::write_rust;
use super::text::{Text, same};
use super::types::{Known, advise_on_constness};
use crate::__private::Kind;
use crate::Param;
use crate::image::Slot;

#[derive(Clone, Copy)]
pub(super) struct Difference {
    /// The position of the field or parameter.
    pub(super) index: usize,
    cause: Cause,
}

#[derive(Clone, Copy)]
enum Cause {
    /// One side has no more.
    Count,
    /// The kernel has the field's name at this other position.
    Order(usize),
    Size,
    Align(usize),
    /// The field would go to `expected`, after a field that ends at `after`.
    Offset {
        expected: usize,
        after: usize,
    },
    Type,
    /// A member, or what a pointer points to.
    Inside,
}

impl Difference {
    pub(super) const fn first(fields: &[Param], slots: &[Slot], sm: u32) -> Option<Self> {
        let placement = Placement::closest(fields, slots, sm);
        let (mut index, mut end) = (0, 0);
        while index < fields.len() && index < slots.len() {
            let (field, slot) = (&fields[index], &slots[index]);
            let expected = placement.offset(field, end);
            let cause = if let Some(other) = named_elsewhere(field.name(), index, slots) {
                Cause::Order(other)
            } else if field.size() != slot.size {
                Cause::Size
            } else if let Some(align) = slot.align
                && !admits_align(field, align)
                && !is_placed_for_it(field)
            {
                Cause::Align(align)
            } else if expected != slot.offset && !is_placed_for_it(field) {
                Cause::Offset { expected, after: end }
            } else if !slot.known.admits(&field.__type().kind) && !is_address(field, slot) {
                Cause::Type
            } else if slot.ty.is_some() && differs_inside(index, field, slot, &mut Text::new()) {
                Cause::Inside
            } else {
                end = slot.end();
                index += 1;
                continue;
            };
            return Some(Self { index, cause });
        }
        if fields.len() == slots.len() { None } else { Some(Self { index, cause: Cause::Count }) }
    }

    pub(super) const fn explain(self, arguments: Arguments, slots: &[Slot], text: &mut Text) {
        let (fields, noun) = (arguments.fields, arguments.noun());
        if fields.len() != slots.len() {
            text.str(if arguments.name.is_some() { "the struct has " } else { "the list has " });
            text.count(fields.len(), noun).str(", but the kernel has ");
            text.count(slots.len(), "parameter").str("; ");
        }
        if self.index == fields.len() {
            write_slot(self.index, slots, text);
            text.str(" has no ").str(noun);
            return;
        }
        let field = &fields[self.index];
        if let Cause::Inside = self.cause {
            differs_inside(self.index, field, &slots[self.index], text.str(noun).str(" "));
            return;
        }
        arguments.write(self.index, text).str(" ");
        if self.index == slots.len() {
            text.str("has no parameter");
            return;
        }

        match self.cause {
            Cause::Size => _ = text.str("is ").count(field.size(), "byte"),
            Cause::Align(_) => _ = text.str("is aligned to ").number(field.align()),
            Cause::Offset { expected, .. } => _ = text.str("is at offset ").number(expected),
            Cause::Type => write_rust(field.type_name(), field.__type(), text.str("is ")),
            _ => _ = text.str("is at position ").number(self.index),
        }
        text.str(", but the kernel's ");
        let slot = &slots[self.index];
        if let Cause::Order(other) = self.cause {
            text.str("`").str(field.name()).str("` is at position ").number(other);
            return;
        }
        write_slot(self.index, slots, text);
        match self.cause {
            Cause::Count | Cause::Order(_) | Cause::Inside => {}
            Cause::Size => _ = text.str(" is ").count(slot.size, "byte"),
            Cause::Align(align) => {
                text.str(" is aligned to ").number(align);
                advise_on_alignment(field, slot, slot.offset, text);
            }
            Cause::Offset { after, .. } => {
                text.str(" is at ").number(slot.offset);
                advise_on_alignment(field, slot, after, text);
            }
            Cause::Type => {
                slot.known.write(slot.size, text.str(" is `"));
                text.str("`");
                if let Known::Is(kind) = &slot.known {
                    advise_on_constness(&field.__type().kind, kind, text);
                }
            }
        }
    }
}

/// An argument in a list from run time goes wherever the kernel has it, whatever its alignment.
pub(super) const fn is_placed_for_it(field: &Param) -> bool {
    field.name().is_empty()
}

/// In a list from run time, as with cudarc's builder, a 64-bit integer may stand for a pointer.
const fn is_address(field: &Param, slot: &Slot) -> bool {
    field.name().is_empty()
        && matches!(field.__type().kind, Kind::Int { bytes: 8, .. })
        && matches!(slot.known, Known::Is(Kind::Pointer { .. }))
}

const fn differs_inside(index: usize, field: &Param, slot: &Slot, text: &mut Text) -> bool {
    let Some(ty) = slot.ty else { return false };
    let name = if let Some(name) = slot.name { name } else { "" };
    let rust = Part::root(index, field.name(), field.__type());
    !is_address(field, slot) && members::differ(&rust, &Part::root(index, name, ty), text)
}

/// The position of the parameter called `name`, unless that is `index`.
const fn named_elsewhere(name: &str, index: usize, slots: &[Slot]) -> Option<usize> {
    match slots[index].name {
        Some(own) if !same(own, name) => {}
        _ => return None,
    }
    let mut other = 0;
    while other < slots.len() {
        if matches!(slots[other].name, Some(theirs) if same(theirs, name)) {
            return Some(other);
        }
        other += 1;
    }
    None
}

const fn write_slot(index: usize, slots: &[Slot], text: &mut Text) {
    text.str("parameter ");
    match slots[index].name {
        Some(name) => text.str("`").str(name).str("`"),
        None => text.number(index),
    };
}

/// `after` is where the parameter before `slot` ends.
const fn advise_on_alignment(field: &Param, slot: &Slot, after: usize, text: &mut Text) {
    let (certain, possible) = match slot.align {
        Some(align) => (align > PORTABLE_ALIGN, false),
        // A cubin shows alignment only through the gap that it leaves.
        None => (
            slot.offset >= after + PORTABLE_ALIGN,
            slot.offset.is_multiple_of(PORTABLE_ALIGN)
                && slot.size.is_multiple_of(2 * PORTABLE_ALIGN),
        ),
    };
    text.str("; ");
    if field.align() <= PORTABLE_ALIGN && (certain || possible) {
        text.str(if certain { "the kernel is" } else { "the kernel may be" });
        text.str(" over-aligned (above 16), and the field is not: ");
    }
    text.str("give the field's type the alignment of the C type");
}
