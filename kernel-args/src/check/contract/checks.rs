//! Checks the terms of one launch. Those that hold cost a few comparisons each.

use std::any::Any;
use std::convert::identity;

use smallvec::SmallVec;

use super::breach::{blame, blame_struct, breach, value_of};
use super::geometry::Launched;
use super::memory;
use crate::__private::{Buffer, Checker, Extent, Kind, Measured, Parts, Term, Terms, Truth, Type};
use crate::call::args::{Direction, Source};
use crate::memory::DEVICE_ALIGN;
use crate::{Error, In, InOut, KernelArgs, KernelParam, Layout, Out, Result, Scratch};

macro_rules! buffers {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Buffer for $ty {}

        #[diagnostic::do_not_recommend]
        impl<T> Measured for $ty
        where
            Self: KernelParam,
        {
            #[inline(always)]
            fn elements(&self) -> usize {
                self.0.bytes / const { element_size(&Self::__DEEP) }
            }
        }
    )*};
}

buffers!(In<'_, T>, Out<'_, T>, InOut<'_, T>, Scratch<T>);

/// Refuses arguments that break their contract. It is empty for a struct that has none.
#[inline(always)]
pub(crate) fn check<A: KernelArgs>(
    args: &mut A,
    is_safe: bool,
    launched: impl FnOnce() -> Launched,
) -> Result<()> {
    if const { A::LAYOUT.terms().is_empty() } {
        return Ok(());
    }
    let (layout, launched) = (const { &A::LAYOUT }, launched());
    // A safe launch has the stated geometry, but a kernel may bring a block of its own.
    if !is_safe || !launched.is_along_x() {
        launched.check(args.__geometry())?;
    }
    let (extent, in_place) = (launched.extent(), &mut SmallVec::new());
    let mut checks = Checks { layout, is_safe, extent, in_place, outcome: Ok(()) };
    args.__contract(0, &mut checks);
    checks.outcome?;
    if is_safe || const { A::LAYOUT.terms().has(Terms::RESTRICT) } {
        memory::check_places(args, is_safe, in_place)?;
    }
    Ok(())
}

struct Checks<'a> {
    layout: &'static Layout,
    is_safe: bool,
    extent: Extent,
    /// The offsets of the pointers that may be the same.
    in_place: &'a mut SmallVec<[[usize; 2]; 4]>,
    outcome: Result<()>,
}

impl Checker for Checks<'_> {
    #[inline(always)]
    fn extent(&self) -> Extent {
        self.extent
    }

    #[inline(always)]
    fn in_place(&mut self, field: (usize, &impl Measured), other: (usize, &impl Measured)) {
        self.in_place.push([field.0, other.0]);
    }

    #[inline(always)]
    fn requires(&mut self, at: usize, name: &'static str, Term(text, truth): Term<Truth>) {
        if self.outcome.is_ok() && !matches!(truth.holds, Ok(true)) {
            self.outcome = Err(blame_struct(self.layout, at, name, unmet(text, truth)));
        }
    }

    #[inline(always)]
    fn buffer<B: Buffer + KernelParam>(
        &mut self,
        at: usize,
        field: &mut B,
        len: Option<Term>,
        align: Option<Term>,
    ) {
        let (element, Self { layout, is_safe, outcome, .. }) =
            (const { element_size(&B::__DEEP) }, self);
        // A closure can have an attribute only as an argument. Inlined, it keeps the terms out of
        // memory, and all but their comparisons fold away.
        let mut visit = identity(
            #[inline(always)]
            |at, value: &mut dyn Any| {
                if outcome.is_ok() {
                    let source = value.downcast_mut().expect("a buffer reports only sources");
                    if let Err(error) = check_buffer(source, element, [len, align], *is_safe) {
                        *outcome = Err(blame(layout, at, error));
                    }
                }
            },
        );
        field.__pointers(at, &mut visit);
    }
}

#[cold]
fn unmet(text: &str, truth: Truth) -> Error {
    match (truth.holds, truth.compared) {
        (Err(reason), _) => breach(format_args!("`{text}` has no value: {reason}")),
        (_, Some((left, right))) => {
            breach(format_args!("`{text}` does not hold: it compares {left} with {right}"))
        }
        _ => breach(format_args!("`{text}` does not hold")),
    }
}

/// The unit of a buffer's `len`, which is a byte for a `void*`.
pub(super) const fn element_size(buffer: &Type) -> usize {
    match buffer.item() {
        Type { kind: Kind::Pointer { pointee: Kind::Void, .. }, .. } => 1,
        Type { parts: Parts::Pointee(element), .. } if element.size > 0 => element.size,
        _ => panic!("the size of this buffer's elements is zero, or is not known"),
    }
}

#[inline(always)]
fn check_buffer(
    source: &mut Source<'static>,
    element: usize,
    [len, align]: [Option<Term>; 2],
    is_safe: bool,
) -> Result<()> {
    check_len(source, element, len, is_safe)?;
    check_align(source, align)
}

#[inline(always)]
fn check_len(
    source: &mut Source<'static>,
    element: usize,
    term: Option<Term>,
    is_safe: bool,
) -> Result<()> {
    let Some(Term(text, least)) = term else { return Ok(()) };
    let (least, len) = (value_of(text, least)?, source.bytes / element);
    if len < least {
        return Err(too_short(text, len, least));
    }
    // The kernel is trusted to write only the first `len` elements, and all are copied back. So the
    // others go up first, or the host would get whatever the device's memory held.
    if is_safe && len > least && source.direction == Direction::Out && source.is_on_host() {
        source.direction = Direction::InOut;
    }
    Ok(())
}

#[cold]
fn too_short(text: &str, len: usize, least: usize) -> Error {
    breach(format_args!("it has {len} elements, but `{text}` requires at least {least}"))
}

#[inline(always)]
fn check_align(source: &mut Source<'_>, term: Option<Term>) -> Result<()> {
    let Some(Term(text, align)) = term else { return Ok(()) };
    let (align, address) = (value_of(text, align)?, memory::address_of(source));
    // What gets its address at launch starts at a multiple of `DEVICE_ALIGN`.
    if align.is_power_of_two()
        && address.unwrap_or(DEVICE_ALIGN as u64).is_multiple_of(align as u64)
    {
        source.align_log2 = source.align_log2.max(align.trailing_zeros() as u8);
        return Ok(());
    }
    Err(misaligned(text, address, align))
}

#[cold]
fn misaligned(text: &str, address: Option<u64>, align: usize) -> Error {
    match address {
        _ if !align.is_power_of_two() => {
            breach(format_args!("`{text}` is {align}, but must be a power of two"))
        }
        Some(address) => breach(format_args!(
            "it starts at {address:#x}, which is aligned to {} bytes, but `{text}` requires {align}",
            1u64 << address.trailing_zeros()
        )),
        None => breach(format_args!(
            "host data and scratch space are aligned to {DEVICE_ALIGN} bytes, but `{text}` \
             requires {align}"
        )),
    }
}
