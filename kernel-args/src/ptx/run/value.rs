//! Values, and what each operation makes of them. Integers wrap as on the GPU.

use std::ops::RangeInclusive;

use crate::ptx::body::{Class, Type};
use crate::ptx::compile::{Op, Relation, Step};

/// What an address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// One of the launch's [`Slots`](super::Slots).
    Slot(u16),
    /// The same, with no elements. It may be null.
    EmptySlot(u16),
    /// The null pointer at this offset of the parameters. It serves as the number 0 too.
    Null(u16),
    /// The bare address at this offset of the parameters.
    Bare(u16),
    /// One of the kernel's variables in shared memory.
    Shared(u16),
    /// The parameter with this index.
    Param(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    Number(u64),
    /// It has a sign, whatever the width of its register.
    Offset(Base, i64),
    /// Only its remainder by [`ALIGNMENT`] is known.
    Low(u64),
}

/// The most alignment that a dry run knows of an address. Kernels test it to choose vector loads.
pub(crate) const ALIGNMENT: u8 = 16;

use Value::{Low, Number, Offset, Unknown};

/// The number that the low bits stand for, in a type.
#[inline]
pub(super) fn typed(bits: u64, ty: Type) -> i128 {
    let spare = 64 - ty.bits;
    match ty.class {
        Class::Signed => ((bits << spare) as i64 >> spare).into(),
        _ => (bits << spare >> spare).into(),
    }
}

impl Value {
    #[inline]
    pub fn number(self) -> Option<u64> {
        match self {
            Number(number) => Some(number),
            Offset(Base::Null(_), offset) => Some(offset as u64),
            _ => None,
        }
    }

    #[inline]
    pub fn truth(self) -> Option<bool> {
        self.number().map(|number| number & 1 == 1)
    }

    /// The number, or the offset.
    pub fn bits(self) -> u64 {
        match self {
            Unknown => 0,
            Number(number) | Low(number) => number,
            Offset(_, offset) => offset as u64,
        }
    }

    /// The sum, in a register of `width` bits. Only an address in shared memory fits 32.
    #[inline]
    pub fn plus(self, addend: u64, width: u8) -> Self {
        let sum = self.bits().wrapping_add(addend);
        match (self, width) {
            (Offset(base, _), 64) => Offset(base, sum as i64),
            (Offset(base @ Base::Shared(_), _), 32) => Offset(base, (sum as i32).into()),
            (Number(_) | Offset(Base::Null(_), _), _) => Number(sum & u64::MAX >> (64 - width)),
            (Low(_), 8..) => Low(sum % u64::from(ALIGNMENT)),
            _ => Unknown,
        }
    }

    /// What it compares as, and the range in which that follows its bits without a jump. An address
    /// compares as its offset, while that is too small to make it wrap.
    pub fn ordinal(self, ty: Type) -> Option<(i128, RangeInclusive<i128>)> {
        let (ordinal, range) = match (self, self.number()) {
            (_, Some(number)) => {
                let least = if ty.class == Class::Signed { -1 << (ty.bits - 1) } else { 0 };
                (typed(number, ty), least..=least + (1 << ty.bits) - 1)
            }
            (Offset(Base::Shared(_) | Base::Param(_) | Base::EmptySlot(_), offset), _) => {
                (offset.into(), 0..=1 << 30)
            }
            (Offset(_, offset), _) => (offset.into(), -(1 << 16)..=1 << 48),
            _ => return None,
        };
        range.contains(&ordinal).then_some((ordinal, range))
    }

    /// Whether two values can be told apart by their ordinals.
    pub fn is_like(self, other: Self) -> bool {
        matches!((self, other), (Offset(a, _), Offset(b, _)) if a == b)
            || self.number().and(other.number()).is_some()
    }
}

impl Relation {
    pub(super) fn holds(self, difference: i128) -> bool {
        match self {
            Self::Equal => difference == 0,
            Self::Unequal => difference != 0,
            Self::Less => difference < 0,
            Self::AtMost => difference <= 0,
        }
    }
}

/// The result of any step but a load or an access.
#[inline]
pub(super) fn compute(step: &Step, [a, b, c]: [Value; 3]) -> Value {
    let Step { op, ty, width, .. } = *step;
    match (op, a, b) {
        (Op::Select, ..) => c.truth().map_or(Unknown, |it| if it { a } else { b }.plus(0, width)),
        (Op::Window, Offset(Base::Shared(_) | Base::Param(_), _), _) => a,
        (Op::Window, ..) => Unknown,
        (_, Number(a), Number(b)) => on_numbers(step, a, b),
        (Op::Convert, Offset(..), _) if a.number().is_none() || ty.bits == 64 => {
            a.plus(0, ty.bits).plus(0, width)
        }
        (Op::Add | Op::Subtract, Offset(..), Number(addend))
        | (Op::Add, Number(addend), Offset(..)) => {
            let address = if matches!(a, Offset(..)) { a } else { b };
            address.plus(if op == Op::Add { addend } else { addend.wrapping_neg() }, width)
        }
        _ => seldom(step, a, b).unwrap_or(Unknown),
    }
}

fn seldom(step: &Step, a: Value, b: Value) -> Option<Value> {
    let Step { op, ty, width, .. } = *step;
    Some(match (op, a.number(), b.number()) {
        (_, Some(a), Some(b)) => on_numbers(step, a, b),
        (Op::Add, Some(addend), _) => b.plus(addend, width),
        (Op::Add, _, Some(addend)) => a.plus(addend, width),
        (Op::Subtract, ..) if a.is_like(b) => Number(a.bits()).plus(b.bits().wrapping_neg(), width),
        // One side decides.
        (Op::And | Op::Or, ..) if width == 1 => {
            let decisive = op == Op::Or;
            [a, b]
                .iter()
                .any(|it| it.truth() == Some(decisive))
                .then_some(Number(decisive.into()))?
        }
        (Op::Compare(relation), ..) => {
            let difference = a.ordinal(ty)?.0 - b.ordinal(ty)?.0;
            let is_somewhere = |it| matches!(it, Offset(Base::Slot(_) | Base::Bare(_), _));
            Number(u64::from(match (a.number(), b.number()) {
                _ if a.is_like(b) => relation.holds(difference),
                (Some(0), _) if is_somewhere(b) => relation.holds(-1),
                (_, Some(0)) if is_somewhere(a) => relation.holds(1),
                _ => return None,
            }))
        }
        _ => return None,
    })
}

/// What a step gives, if only the `low` bits of its operands are known.
pub(super) fn on_low_bits(step: &Step, from: [Value; 3], low: [u64; 2]) -> Value {
    let is_small = |value: Value| value.number().is_some_and(|it| it < ALIGNMENT.into());
    match (step.op, from[1]) {
        (Op::And, _) if is_small(from[0]) || is_small(from[1]) => Number(low[0] & low[1]),
        // An address is positive, but a part of one need not be.
        (Op::Remainder, Number(by @ (2 | 4 | 8 | 16))) if step.ty.class == Class::Unsigned => {
            Number(low[0] % by)
        }
        (Op::Convert | Op::Add | Op::Subtract | Op::And | Op::Or | Op::Xor, _) => {
            Low(on_numbers(step, low[0], low[1]).bits()).plus(0, step.width)
        }
        _ => Unknown,
    }
}

#[inline]
fn on_numbers(step: &Step, a: u64, b: u64) -> Value {
    let Step { op, ty, width, .. } = *step;
    let (x, y, shift) = (typed(a, ty), typed(b, ty), (b as u32).min(ty.bits.into()));
    let unsigned = a << (64 - ty.bits) >> (64 - ty.bits);
    let result = match op {
        Op::Convert => x,
        Op::Add => x + y,
        Op::Subtract => x - y,
        Op::Multiply => x.wrapping_mul(y),
        Op::MultiplyHigh => x.wrapping_mul(y) >> ty.bits,
        // PTX leaves these open.
        Op::Divide | Op::Remainder if y == 0 || (y == -1 && x == -1 << (ty.bits - 1)) => {
            return Unknown;
        }
        Op::Divide => x / y,
        Op::Remainder => x % y,
        Op::ShiftLeft => x << shift,
        Op::ShiftRight => x >> shift,
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::LeadingZeros => (unsigned.leading_zeros() - u32::from(64 - ty.bits)).into(),
        Op::CountOnes => unsigned.count_ones().into(),
        Op::Compare(relation) => relation.holds(x - y).into(),
        Op::Select | Op::Window | Op::Load | Op::Access(_) => return Unknown,
    };
    Number(result as u64).plus(0, width)
}
