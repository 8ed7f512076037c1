//! Where ptxas puts parameters.
//!
//! It aligns a parameter's address in the constant bank, not its offset. The two agree up to
//! alignment 16; above that, offsets depend on where the parameters start in the bank.

use super::text::same;
use crate::__private::Kind;
use crate::Param;
use crate::image::Slot;

/// The largest alignment that gives the C layout on every architecture.
pub const PORTABLE_ALIGN: usize = 16;

/// The address that alignment is relative to, for a list of `c_size` bytes in the C layout.
const fn base(sm: u32, c_size: usize) -> Option<usize> {
    match sm {
        70..=89 if c_size <= 4352 => Some(0x160),
        90 => Some(0x210),
        50..=89 | 100..=121 => Some(0),
        _ => None,
    }
}

const fn next_offset(base: usize, end: usize, align: usize) -> usize {
    (base + end).next_multiple_of(align) - base
}

/// Gives parameters of known alignment their offsets on `sm`. Returns false, and leaves the C
/// layout, if the offsets depend on a base that is not known for `sm`.
pub fn lay_out(slots: &mut [Slot], sm: u32) -> bool {
    let mut fill = |base| {
        slots.iter_mut().fold(0, |end, slot| {
            slot.offset = next_offset(base, end, slot.align.unwrap_or(1));
            slot.end()
        })
    };
    let c_size = fill(0);
    base(sm, c_size).map(fill).is_some() || slots.iter().all(|s| s.align <= Some(PORTABLE_ALIGN))
}

/// The alignments that toolkits give a `CUtensorMap`: 128 in CUDA 13, 64 in CUDA 12.
pub(super) const MAP_ALIGNS: [usize; 2] = [128, 64];

pub(super) const fn is_tensor_map(field: &Param) -> bool {
    matches!(field.__type().kind, Kind::Named(name) if same(name, "CUtensorMap_st"))
}

/// Whether the field can go where a parameter aligned to `align` goes on every architecture.
pub(super) const fn admits_align(field: &Param, align: usize) -> bool {
    align == field.align()
        || (align <= PORTABLE_ALIGN && field.align() <= PORTABLE_ALIGN)
        || (is_tensor_map(field) && align == MAP_ALIGNS[1])
}

/// One way in which a toolkit may have placed a list of fields.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    base: usize,
    map_align: usize,
}

impl Placement {
    /// The placement on `sm` that agrees with the kernel for longest.
    pub(super) const fn closest(fields: &[Param], slots: &[Slot], sm: u32) -> Self {
        let mut best = None::<(usize, Self)>;
        let mut toolkit = 0;
        while toolkit < MAP_ALIGNS.len() {
            let mut candidate = Self { base: 0, map_align: MAP_ALIGNS[toolkit] };
            let (c_size, largest) = candidate.measure(fields);
            // On an architecture that is newer than the table, any base will do.
            let (first, last) = match base(sm, c_size) {
                Some(base) => (base, base),
                None => (0, largest - 1),
            };
            candidate.base = first;
            while candidate.base <= last {
                let agreed = candidate.agreement(fields, slots);
                if !matches!(best, Some((most, _)) if most >= agreed) {
                    best = Some((agreed, candidate));
                }
                candidate.base += PORTABLE_ALIGN;
            }
            toolkit += 1;
        }
        best.expect("every toolkit gives a candidate").1
    }

    /// The offset of `field` when the one before it ends at `end`.
    pub(super) const fn offset(self, field: &Param, end: usize) -> usize {
        let align = if is_tensor_map(field) { self.map_align } else { field.align() };
        next_offset(self.base, end, align)
    }

    /// The size of the list, and its largest alignment.
    const fn measure(self, mut fields: &[Param]) -> (usize, usize) {
        let (mut end, mut largest) = (0, 1);
        while let [field, rest @ ..] = fields {
            end = self.offset(field, end) + field.size();
            largest = if field.align() > largest { field.align() } else { largest };
            fields = rest;
        }
        (end, largest)
    }

    /// How many leading fields land where the kernel has them.
    const fn agreement(self, fields: &[Param], slots: &[Slot]) -> usize {
        let (mut index, mut end) = (0, 0);
        while index < fields.len()
            && index < slots.len()
            && self.offset(&fields[index], end) == slots[index].offset
        {
            end = slots[index].offset + fields[index].size();
            index += 1;
        }
        index
    }
}
