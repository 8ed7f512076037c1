//! The lengths that a contract states, to be held against what the kernel does.

use super::breach::{blame, breach};
use super::checks::element_size;
use super::geometry::Launched;
use crate::__private::{Buffer, Checker, Extent, Measured, Term, Truth};
use crate::{Error, KernelArgs, KernelParam, Layout};

/// The `len` of the pointer at offset `at`, for one launch.
pub(crate) struct Length {
    pub at: usize,
    pub len: usize,
    /// The bytes of its unit.
    pub element: usize,
    text: &'static str,
}

impl Length {
    /// The error for an `access` past it.
    pub fn refuted(&self, layout: &Layout, access: &str) -> Error {
        let Self { at, len, text, .. } = *self;
        blame(
            layout,
            at,
            breach(format_args!("the contract is wrong: `{text}` is {len}, but {access}")),
        )
    }
}

/// `args` have passed the contract's checks.
pub(crate) fn lengths(args: &mut impl KernelArgs, launched: Launched) -> Vec<Length> {
    let mut lengths = Lengths(launched, Vec::new());
    args.__contract(0, &mut lengths);
    lengths.1
}

struct Lengths(Launched, Vec<Length>);

impl Checker for Lengths {
    fn extent(&self) -> Extent {
        self.0.extent()
    }

    fn requires(&mut self, _: usize, _: &'static str, _: Term<Truth>) {}

    fn in_place(&mut self, _: (usize, &impl Measured), _: (usize, &impl Measured)) {}

    fn buffer<B>(&mut self, at: usize, field: &mut B, len: Option<Term>, _: Option<Term>)
    where
        B: Buffer + KernelParam,
    {
        if let Some((text, Ok(len))) = len.map(|Term(text, len)| (text, len.get())) {
            let element = const { element_size(&B::__DEEP) };
            field.__pointers(at, &mut |at, _| self.1.push(Length { at, len, element, text }));
        }
    }
}
