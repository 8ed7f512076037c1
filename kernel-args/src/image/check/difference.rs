//! The first place where a struct and a kernel disagree, and a sentence about it.

use super::offsets::{PORTABLE_ALIGN, Placement, admits_align};
use super::text::{Text, same};
use super::types::{Known, conflict};
use crate::__private::{Constness, Kind};
use crate::image::Slot;
use crate::{Layout, Param};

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
            {
                Cause::Align(align)
            } else if expected != slot.offset {
                Cause::Offset { expected, after: end }
            } else if !slot.known.admits(&field.__type().kind) {
                Cause::Type
            } else {
                end = slot.end();
                index += 1;
                continue;
            };
            return Some(Self { index, cause });
        }
        if fields.len() == slots.len() { None } else { Some(Self { index, cause: Cause::Count }) }
    }

    pub(super) const fn explain(self, layout: &Layout, slots: &[Slot], text: &mut Text) {
        let fields = layout.params();
        if fields.len() != slots.len() {
            text.str("the struct has ").count(fields.len(), "field");
            text.str(", but the kernel has ").count(slots.len(), "parameter").str("; ");
        }
        if self.index == fields.len() {
            write_slot(self.index, slots, text);
            text.str(" has no field");
            return;
        }
        let field = &fields[self.index];
        text.str("field `").str(field.name()).str("` ");
        if self.index == slots.len() {
            text.str("has no parameter");
            return;
        }

        match self.cause {
            Cause::Count | Cause::Order(_) => text.str("is at position ").number(self.index),
            Cause::Size => text.str("is ").count(field.size(), "byte"),
            Cause::Align(_) => text.str("is aligned to ").number(field.align()),
            Cause::Offset { expected, .. } => text.str("is at offset ").number(expected),
            Cause::Type => text.str("is `").str(field.type_name()).str("`"),
        };
        text.str(", but the kernel's ");
        let slot = &slots[self.index];
        if let Cause::Order(other) = self.cause {
            text.str("`").str(field.name()).str("` is at position ").number(other);
            return;
        }
        write_slot(self.index, slots, text);
        match self.cause {
            Cause::Count | Cause::Order(_) => {}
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
                slot.known.write(text.str(" is `"));
                advise_on_constness(&field.__type().kind, &slot.known, text.str("`"));
            }
        }
    }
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

const fn advise_on_constness(rust: &Kind, c: &Known, text: &mut Text) {
    if let Kind::Pointer { constness: promised, .. } = *rust
        && let Known::Is(Kind::Pointer { constness: declared, .. }) = *c
        && conflict(promised, declared)
    {
        text.str(match promised {
            Constness::Const => "; the kernel may write there, so use `InOut` or make it const",
            _ => "; the kernel only reads there, so use `In`",
        });
    }
}
