//! The arithmetic of contracts. It never wraps or panics: a result that does not exist is carried
//! along as the reason why.

use std::fmt;

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// This part of a size is below zero.
    Negative(&'static str, i128),
    Overflow,
    DivisionByZero,
}

impl fmt::Display for NoValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Negative(part, value) => {
                write!(f, "`{part}` is {value}, but must not be negative")
            }
            Self::Overflow => f.write_str("it overflows"),
            Self::DivisionByZero => f.write_str("it divides by zero"),
        }
    }
}

/// A type that the expressions of a contract can use.
#[diagnostic::on_unimplemented(
    message = "a contract computes with integers, and this is `{Self}`",
    label = "not an integer"
)]
pub trait Integer: Copy {
    /// `None` if the value does not fit.
    fn widen(self) -> Option<i128>;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $ty {
            #[inline(always)]
            fn widen(self) -> Option<i128> {
                i128::try_from(self).ok()
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

/// The value of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number<const SIGNED: bool>(Result<i128, NoValue>);

/// A length or a count. Every part of it is a `usize`, so that two negative factors do not pass.
pub type Size = Number<false>;

/// One side of a comparison.
pub type Signed = Number<true>;

/// Defines each operation as a method that takes the text of the whole operation, for errors.
macro_rules! operations {
    ($($name:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[doc = concat!("`", stringify!($name), "`, which `text` spells.")]
        #[inline(always)]
        pub fn $name(self, other: Self, text: &'static str) -> Self {
            let (Ok($a), Ok($b)) = (self.0, other.0) else { return Self(self.0.and(other.0)) };
            Self::within_range($value, text)
        }
    )*};
}

impl<const SIGNED: bool> Number<SIGNED> {
    /// A field or a constant, which `text` spells.
    #[inline(always)]
    pub fn of(value: impl Integer, text: &'static str) -> Self {
        Self::within_range(fits(value.widen()), text)
    }

    #[inline(always)]
    fn within_range(value: Result<i128, NoValue>, text: &'static str) -> Self {
        Self(match value {
            Ok(value) if !SIGNED && value < 0 => Err(NoValue::Negative(text, value)),
            Ok(value) if !SIGNED && value > usize::MAX as i128 => Err(NoValue::Overflow),
            value => value,
        })
    }

    operations! {
        add |a, b| fits(a.checked_add(b));
        sub |a, b| fits(a.checked_sub(b));
        mul |a, b| fits(a.checked_mul(b));
        div |a, b| divided(a.checked_div(b), b);
        rem |a, b| divided(a.checked_rem(b), b);
        shl |a, b| fits(power_of_two(b).and_then(|factor| a.checked_mul(factor)));
        shr |a, b| fits(power_of_two(b).map(|_| a >> b));
        min |a, b| Ok(a.min(b));
        max |a, b| Ok(a.max(b));
        div_ceil |a, b| divided(div_ceil(a, b), b);
        next_multiple_of |a, b| divided(div_ceil(a, b).and_then(|count| count.checked_mul(b)), b);
    }
}

#[inline(always)]
fn fits(value: Option<i128>) -> Result<i128, NoValue> {
    value.ok_or(NoValue::Overflow)
}

#[inline(always)]
fn divided(result: Option<i128>, divisor: i128) -> Result<i128, NoValue> {
    result.ok_or(if divisor == 0 { NoValue::DivisionByZero } else { NoValue::Overflow })
}

#[inline(always)]
fn power_of_two(exponent: i128) -> Option<i128> {
    (0..127).contains(&exponent).then(|| 1 << exponent)
}

/// `i128::div_ceil` is not stable.
#[inline(always)]
fn div_ceil(a: i128, b: i128) -> Option<i128> {
    let quotient = a.checked_div(b)?;
    Some(quotient + i128::from(quotient * b != a && (a < 0) == (b < 0)))
}

impl Size {
    /// The value.
    #[inline(always)]
    pub fn get(self) -> Result<usize, NoValue> {
        self.0.map(|value| value as usize)
    }
}

impl Signed {
    /// Whether `holds` is true of the two numbers.
    #[inline(always)]
    pub fn compare(self, other: Self, holds: impl FnOnce(&i128, &i128) -> bool) -> Truth {
        match (self.0, other.0) {
            (Ok(a), Ok(b)) => Truth { holds: Ok(holds(&a, &b)), compared: Some((a, b)) },
            (Err(reason), _) | (_, Err(reason)) => Truth { holds: Err(reason), compared: None },
        }
    }
}

/// The value of a condition. As in Rust, the right of `&&` and `||` counts only if the left does
/// not decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truth {
    /// Whether it is met.
    pub holds: Result<bool, NoValue>,
    /// The sides of the comparison that decided it.
    pub compared: Option<(i128, i128)>,
}

impl Truth {
    /// A field or a constant.
    #[inline(always)]
    pub fn of(value: bool) -> Self {
        Self { holds: Ok(value), compared: None }
    }

    /// `&&`.
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        if matches!(self.holds, Ok(true)) { other } else { self }
    }

    /// `||`.
    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        if matches!(self.holds, Ok(false)) { other } else { self }
    }

    /// `!`.
    #[inline(always)]
    pub fn negate(self) -> Self {
        Self { holds: self.holds.map(|holds| !holds), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Operation<N> = fn(N, N, &'static str) -> N;

    #[test]
    fn a_size_is_what_the_checked_arithmetic_of_usize_gives() {
        type Model = fn(usize, usize) -> Option<usize>;
        let operations: [(Operation<Size>, Model); 9] = [
            (Size::add, usize::checked_add),
            (Size::sub, usize::checked_sub),
            (Size::mul, usize::checked_mul),
            (Size::div, usize::checked_div),
            (Size::rem, usize::checked_rem),
            (Size::min, |a, b| Some(a.min(b))),
            (Size::div_ceil, |a, b| (b > 0).then(|| a.div_ceil(b))),
            (Size::next_multiple_of, usize::checked_next_multiple_of),
            (Size::shl, |a, b| {
                let shifted = (a as u128).checked_mul(1u128.checked_shl(b.try_into().ok()?)?)?;
                shifted.try_into().ok()
            }),
        ];
        let values = [0, 1, 2, 3, 7, 8, 63, 64, 200, 1 << 32, usize::MAX - 1, usize::MAX];
        for (index, (ours, model)) in operations.into_iter().enumerate() {
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let value = ours(Size::of(a, ""), Size::of(b, ""), "").get();
                assert_eq!(value.ok(), model(a, b), "operation {index} on {a} and {b}");
            }
        }
    }

    #[test]
    fn signed_numbers_round_as_rust_does_and_overflow_without_a_panic() {
        let run = |op: Operation<Signed>, a: i128, b: i128| {
            op(Signed::of(a, ""), Signed::of(b, ""), "").0
        };
        let ceilings =
            [(7, 2), (-7, 2), (7, -2), (-7, -2)].map(|(a, b)| run(Signed::div_ceil, a, b));
        assert_eq!(ceilings, [4, -3, -3, 4].map(Ok));
        assert_eq!(run(Signed::shr, -7, 1), Ok(-4));
        for operation in [Signed::div, Signed::rem, Signed::mul, Signed::div_ceil, Signed::shr] {
            assert_eq!(run(operation, i128::MIN, -1), Err(NoValue::Overflow));
        }
        assert_eq!(Signed::of(u128::MAX, "").0, Err(NoValue::Overflow));
    }
}
