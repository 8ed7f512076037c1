//! The types whose values the log can show, and how their bits are ordered.

use std::any::type_name;
use std::fmt;

use crate::__private::{Kind, Parts, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    E4M3,
    E5M2,
    F16,
    Bf16,
    F32,
    F64,
}

use Number::*;

impl Number {
    /// What `ty` is, or what fills it if it is an array or a vector type.
    pub const fn of(ty: &Type) -> Option<Self> {
        Some(match (ty.kind, ty.parts) {
            (_, Parts::Items(item)) => return Self::of(item),
            (Kind::Bool, _) => U8,
            (Kind::Int { signed, bytes: bytes @ 1..=8 }, _) => {
                [[U8, U16, U32, U64], [I8, I16, I32, I64]][signed as usize][bytes.ilog2() as usize]
            }
            (Kind::Float { bytes: 4 }, _) => F32,
            (Kind::Float { bytes: 8 }, _) => F64,
            (Kind::Named(name), _) => match name.as_bytes() {
                b"__half" => F16,
                b"__nv_bfloat16" => Bf16,
                b"__nv_fp8_e4m3" => E4M3,
                b"__nv_fp8_e5m2" => E5M2,
                _ => return None,
            },
            _ => return None,
        })
    }

    /// For a type that does not describe itself. An optimised build makes a constant of this.
    #[inline(always)]
    pub fn by_name<T>() -> Option<Self> {
        Some(match type_name::<T>() {
            "u8" | "bool" => U8,
            "u16" => U16,
            "u32" => U32,
            "u64" | "usize" => U64,
            "i8" => I8,
            "i16" => I16,
            "i32" => I32,
            "i64" | "isize" => I64,
            "f32" => F32,
            "f64" => F64,
            "half::binary16::f16" => F16,
            "half::bfloat::bf16" => Bf16,
            "float8::F8E4M3" => E4M3,
            "float8::F8E5M2" => E5M2,
            _ => return None,
        })
        .filter(|it| it.bytes() == size_of::<T>())
    }

    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            U8 | I8 | E4M3 | E5M2 => 1,
            U16 | I16 | F16 | Bf16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// The bits of a float's fraction.
    fn fraction(self) -> Option<u32> {
        let floats = [(E4M3, 3), (E5M2, 2), (F16, 10), (Bf16, 7), (F32, 23), (F64, 52)];
        floats.into_iter().find_map(|(float, bits)| (float == self).then_some(bits))
    }

    /// The sign bit, the other bits of a float, and the most that those are in one that is no NaN.
    ///
    /// A *key* is a number with its sign bit inverted, and those other bits too if it is negative.
    /// As unsigned integers, keys are in the order of their numbers.
    pub(super) fn masks(self) -> [u64; 3] {
        let sign = 1 << (8 * self.bytes() - 1);
        match (self, self.fraction()) {
            (U8 | U16 | U32 | U64, _) => [0; 3],
            (_, None) => [sign, 0, 0],
            // It has no infinity, and one NaN of each sign.
            (E4M3, _) => [sign, sign - 1, sign - 2],
            (_, Some(fraction)) => [sign, sign - 1, sign - (1 << fraction)],
        }
    }

    fn bits_of_key(self, key: u64) -> u64 {
        let [sign, magnitude, _] = self.masks();
        key ^ sign ^ if key & sign == 0 { magnitude } else { 0 }
    }

    /// `None` for an integer.
    fn float(self, bits: u64) -> Option<f64> {
        let (fraction, [sign, magnitude, most]) = (self.fraction()?, self.masks());
        let size = match bits & magnitude {
            size if self == F64 => f64::from_bits(size),
            size if size > most => f64::NAN,
            size if size == most && self != E4M3 => f64::INFINITY,
            size => {
                let (exponent, bias) = (size >> fraction, magnitude >> (fraction + 1));
                let digits = size - (exponent.saturating_sub(1) << fraction);
                digits as f64 * 2f64.powi(exponent.max(1) as i32 - bias as i32 - fraction as i32)
            }
        };
        Some(if bits & sign == 0 { size } else { -size })
    }

    pub fn show(self, bits: u64) -> String {
        match self.float(bits) {
            Some(float) if self == F64 => format!("{float:?}"),
            Some(float) => format!("{:?}", float as f32),
            None => (i128::from(bits) - 2 * i128::from(bits & self.masks()[0])).to_string(),
        }
    }
}

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Summary {
    number: Number,
    /// The bits of the least and the greatest, unless all are NaN.
    range: Option<[u64; 2]>,
    nans: u64,
}

impl Summary {
    /// From what `reduce.ptx` leaves.
    pub(super) fn new(number: Number, [inverse_of_least, greatest, nans]: [u64; 3]) -> Self {
        let keys = (!inverse_of_least <= greatest).then_some([!inverse_of_least, greatest]);
        Self { number, range: keys.map(|keys| keys.map(|key| number.bits_of_key(key))), nans }
    }

    pub fn flaws(&self) -> Flaws {
        let is_infinite = |bits: &&u64| self.number.float(**bits).is_some_and(f64::is_infinite);
        let infinite_ends = self.range.iter().flatten().filter(is_infinite).count();
        Flaws { nans: self.nans, infinite_ends }
    }
}

/// What is not finite in a buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flaws {
    pub nans: u64,
    pub infinite_ends: usize,
}

impl Flaws {
    pub fn exceed(self, other: Self) -> bool {
        self.nans > other.nans || self.infinite_ends > other.infinite_ends
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some([least, greatest]) = self.range else { return write!(f, "all {} NaN", self.nans) };
        write!(f, "{} to {}", self.number.show(least), self.number.show(greatest))?;
        if self.nans > 0 { write!(f, " and {} NaN", self.nans) } else { Ok(()) }
    }
}
