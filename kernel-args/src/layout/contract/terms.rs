//! How the derives hand over the terms of a contract.

use super::number::Size;

/// Which terms are stated on a field or a struct, or anywhere inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Terms(u8);

impl Terms {
    /// No contract.
    pub const NONE: Self = Self(0);
    /// `len`.
    pub const LEN: Self = Self(1);
    /// `restrict`.
    pub const RESTRICT: Self = Self(2);
    /// A whole geometry: `threads`, or both `grid` and `block`.
    pub const GEOMETRY: Self = Self(4);
    /// Any other.
    pub const OTHER: Self = Self(8);

    /// No term, but a field with a value that the kernel does not take.
    pub const SKIPPED: Self = Self(0x80);

    /// The terms of both.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether one of `others` is among them.
    pub const fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// Whether there is nothing to check.
    pub const fn is_empty(self) -> bool {
        self.0 & !Self::SKIPPED.0 == 0
    }
}

/// A term as it is written, and its value for one launch.
#[derive(Clone, Copy, Debug)]
pub struct Term<V = Size>(pub &'static str, pub V);

/// What a contract says of the geometry. Sides that it leaves out are 1.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each is the term of its name")]
pub struct StatedGeometry {
    pub threads: Option<Term>,
    pub grid: Option<Term<[Size; 3]>>,
    pub block: Option<Term<[Size; 3]>>,
    pub shared_memory: Option<Term>,
}

/// A field that holds only plain pointers to memory whose extent is known.
#[diagnostic::on_unimplemented(
    message = "`len`, `align` and `restrict` do not apply to `{Self}`",
    label = "not a buffer",
    note = "they go on `In`, `Out`, `InOut` and `Scratch`, and on an `Option` or an array of those",
    note = "for a pointer inside a `KernelStruct`, put them on its member"
)]
pub trait Buffer {}

#[diagnostic::do_not_recommend]
impl<B: Buffer> Buffer for Option<B> {}

#[diagnostic::do_not_recommend]
impl<B: Buffer, const N: usize> Buffer for [B; N] {}

/// A field that holds at most one buffer.
#[diagnostic::on_unimplemented(
    message = "`len()` and `in_place` do not apply to `{Self}`",
    label = "not one buffer",
    note = "they take an `In`, `Out`, `InOut` or `Scratch`, or an `Option` of one"
)]
pub trait Measured {
    /// In the unit of the term `len`.
    fn elements(&self) -> usize;
}

#[diagnostic::do_not_recommend]
impl<B: Measured> Measured for Option<B> {
    #[inline(always)]
    fn elements(&self) -> usize {
        self.as_ref().map_or(0, B::elements)
    }
}

/// What an expression can say of the launch. All is zero for a library call.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is the variable of its name")]
pub struct Extent {
    pub threads: u128,
    pub grid: [usize; 3],
    pub block: [usize; 3],
}
