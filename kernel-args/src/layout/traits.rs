//! The traits that the derives implement.

use std::any::Any;

use super::kind::{Kind, Type};
use super::table::Layout;

/// Receives each value that only gets its bytes at launch, with its offset in the C layout. The
/// runtime knows the types behind the `Any`.
pub type Found<'f, 's> = dyn FnMut(usize, &'s mut dyn Any) + 'f;

/// A kernel's parameter list.
pub trait KernelArgs {
    /// The C layout of the parameters, without trailing padding.
    const LAYOUT: Layout;

    /// This struct with every lifetime set to `'static`: the key of a stored kernel handle.
    type Static: KernelArgs;

    /// Writes every plain value into `out`, which is zeroed and at least `LAYOUT.size()` long.
    #[doc(hidden)]
    fn __write(&self, out: &mut [u8]);

    #[doc(hidden)]
    fn __pointers<'s>(&'s mut self, found: &mut Found<'_, 's>);
}

/// A C struct that is passed by value.
pub trait KernelStruct: KernelParam {
    /// The C layout of the members, with tail padding.
    const LAYOUT: Layout;
}

/// A type that can be a field of a [`KernelArgs`] or [`KernelStruct`] struct.
pub trait KernelParam {
    /// The same as `__TYPE.kind`, but usable from a pointer inside the type itself.
    #[doc(hidden)]
    const __KIND: Kind;

    #[doc(hidden)]
    const __TYPE: Type;

    /// Writes every plain value at the start of `out`, which is zeroed.
    #[doc(hidden)]
    fn __write(&self, out: &mut [u8]);

    /// Reports the pointer arguments inside this value, which sits at offset `at`.
    #[doc(hidden)]
    #[inline]
    fn __pointers<'s>(&'s mut self, _at: usize, _found: &mut Found<'_, 's>) {}
}

/// Plain data that buffers can hold.
///
/// # Safety
///
/// The type has the same size, alignment and member offsets on the host as on the device, is not
/// zero-sized, and all zero bytes are a valid value of it.
pub unsafe trait Element: KernelParam + Copy + Send + Sync + 'static {}
