//! What a dry run knows of a launch.

use std::ops::Range;

use super::value::{ALIGNMENT, Base, Value};
use crate::ptx::compile::{Input, Program};

/// The arguments that get their bytes only at launch, by their indices.
pub(crate) trait Slots {
    fn count(&self) -> usize;

    /// Where it is in the parameters.
    fn place(&self, slot: usize) -> Range<usize>;

    /// Whether it points to no bytes. `None` unless it is a plain pointer.
    fn is_empty(&self, slot: usize) -> Option<bool>;

    /// Its address modulo [`ALIGNMENT`], if that is known.
    fn low_bits(&self, slot: usize) -> Option<u8>;

    /// What it points to, if the host has that.
    fn table(&self, slot: usize) -> Option<&[u8]>;
}

/// A launch, of which only what goes into its [`key`](Self::key) counts.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_memory: u32,
    pub params: &'a [u8],
    /// Where each parameter starts.
    pub offsets: &'a [usize],
    pub slots: &'a dyn Slots,
}

/// A word in this range is taken for an address, if the kernel uses it as one. Only its low bits
/// then count, or else every new allocation would be a new shape.
const ADDRESSES: Range<u64> = 1 << 32..1 << 56;

impl Shape<'_> {
    /// Launches of one kernel that have the same key have the same footprint.
    #[inline(always)]
    pub fn key(&self, program: &Program, mut push: impl FnMut(u64)) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let Self { grid, block, slots, .. } = *self;
        (0..3).for_each(|side| push(pair(grid[side], block[side])));
        push(pair(self.shared_memory, slots.count() as u32));
        for slot in 0..slots.count() {
            let (place, kind) = (slots.place(slot), slots.is_empty(slot).map_or(2, u32::from));
            push(pair(place.start as u32, (place.end as u32) << 2 | kind));
        }
        for input in &program.inputs {
            push(match self.bits(input) {
                Some((_, bits)) if input.is_address && ADDRESSES.contains(&bits) => {
                    ADDRESSES.start + bits % u64::from(ALIGNMENT)
                }
                bits => bits.map_or(0, |(_, bits)| bits),
            });
        }
        if program.tests_alignment || !program.tables.is_empty() {
            for slot in 0..slots.count() {
                let table = self.table(program, slot);
                let low_bits = program.tests_alignment.then(|| slots.low_bits(slot)).flatten();
                push(pair(table.len() as u32, low_bits.unwrap_or(ALIGNMENT).into()));
                table.chunks(8).map(little_endian).for_each(&mut push);
            }
        }
    }

    /// Where an input is in the parameters, and what is there.
    #[inline(always)]
    fn bits(&self, input: &Input) -> Option<(usize, u64)> {
        let at = self.offsets.get(usize::from(input.param))? + usize::from(input.offset);
        Some((at, little_endian(self.params.get(at..at + usize::from(input.bytes))?)))
    }

    pub(super) fn input(&self, input: &Input) -> Option<Value> {
        let (at, bits) = self.bits(input)?;
        let own = at..at + usize::from(input.bytes);
        let mut places = (0..self.slots.count()).map(|slot| (slot, self.slots.place(slot)));
        let base = match places.find(|(_, it)| it.start < own.end && own.start < it.end) {
            Some((slot, place)) => {
                let is_empty = self.slots.is_empty(slot).filter(|_| place == own)?;
                let base = if is_empty { Base::EmptySlot } else { Base::Slot };
                base(slot.try_into().ok()?)
            }
            None if input.is_address && bits == 0 => Base::Null(at.try_into().ok()?),
            None if input.is_address && ADDRESSES.contains(&bits) => {
                Base::Bare(at.try_into().ok()?)
            }
            None => return Some(Value::Number(bits)),
        };
        Some(Value::Offset(base, 0))
    }

    /// A value modulo [`ALIGNMENT`].
    pub(super) fn low_bits(&self, value: Value) -> Option<u64> {
        let base = match value {
            Value::Number(_) | Value::Low(_) | Value::Offset(Base::Null(_), _) => 0,
            Value::Offset(Base::Slot(slot), _) => self.slots.low_bits(slot.into())?,
            Value::Offset(Base::Bare(at), _) => self.params[usize::from(at)],
            _ => return None,
        };
        Some(value.bits().wrapping_add(base.into()) % u64::from(ALIGNMENT))
    }

    /// The bytes of a slot that the program may read. Empty if there are none.
    #[inline(always)]
    fn table(&self, program: &Program, slot: usize) -> &[u8] {
        let (offset, table) = (self.slots.place(slot).start, self.slots.table(slot));
        let is_read = |input| self.bits(input).is_some_and(|(at, _)| at == offset);
        table.filter(|_| program.tables.iter().any(is_read)).unwrap_or_default()
    }

    pub(super) fn load(&self, program: &Program, address: Value, bytes: u8) -> Option<Value> {
        let Value::Offset(base, offset) = address else { return None };
        let (offset, size) = (usize::try_from(offset).ok()?, usize::from(bytes));
        (size > 0 && offset % size == 0).then_some(())?;
        match base {
            Base::Slot(slot) => {
                let bytes = self.table(program, slot.into()).get(offset..)?.get(..size)?;
                Some(Value::Number(little_endian(bytes)))
            }
            // Each of its words is an input that counts by value, and the widest at its offset.
            Base::Param(param) => {
                let place = |it: &Input| (it.param, usize::from(it.offset));
                let after = program.inputs.partition_point(|it| place(it) <= (param, offset & !7));
                let word = program.inputs[..after].iter().rfind(|it| !it.is_address)?;
                let is_inside = offset + size <= place(word).1 + usize::from(word.bytes);
                match self.input(word).filter(|_| word.param == param && is_inside)? {
                    value if size == 8 => Some(value),
                    value => Some(Value::Number(value.number()? >> (8 * (offset % 8)))),
                }
            }
            _ => None,
        }
    }
}

/// Of at most 8 bytes.
#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    match (bytes.try_into(), bytes.try_into()) {
        (Ok(word), _) => u64::from_le_bytes(word),
        (_, Ok(half)) => u32::from_le_bytes(half).into(),
        _ => bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}
