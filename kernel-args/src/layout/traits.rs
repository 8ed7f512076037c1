//! The traits that the derives implement.

use std::any::Any;

use super::contract::{Buffer, Extent, Measured, StatedGeometry, Term, Truth};
use super::kind::Kind;
use super::param::Type;
use super::rules::check_packable;
use super::table::Layout;
use crate::{Error, ErrorKind, Result};

/// Receives each value that only gets its bytes at launch, with its offset in the C layout. The
/// runtime knows the types behind the `Any`.
pub type Found<'f, 's> = dyn FnMut(usize, &'s mut dyn Any) + 'f;

/// A struct that stands for a kernel's parameter list. Implement it with
/// [the derive](macro@crate::KernelArgs).
///
/// ```
/// use kernel_args::{DeviceAddr, KernelArgs};
///
/// // __global__ void fill(float *out, float value)
/// #[derive(KernelArgs)]
/// struct Fill { out: DeviceAddr<f32>, value: f32 }
///
/// assert_eq!(Fill::LAYOUT.size(), 12);
/// ```
///
/// # Safety
///
/// Only the derive may implement it. Launches rely on its hidden items, which may change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel's parameter list",
    note = "declare a struct with one field per parameter, and add `#[derive(KernelArgs)]`"
)]
pub unsafe trait KernelArgs {
    /// The C layout of the parameters, without trailing padding.
    const LAYOUT: Layout;

    /// This struct with every lifetime set to `'static`: the key of a stored kernel handle.
    type Static: KernelArgs<Static = Self::Static>;

    /// The parameters as the driver's `CU_LAUNCH_PARAM_BUFFER_POINTER` takes them, with zero
    /// padding. It is for launchers other than this crate's.
    ///
    /// ```
    /// use kernel_args::KernelArgs;
    ///
    /// #[derive(KernelArgs)]
    /// struct Fill(u8, u32, u8);
    ///
    /// assert_eq!(Fill(1, 2, 3).pack(), [1, 0, 0, 0, 2, 0, 0, 0, 3]);
    /// ```
    ///
    /// A call fails the build (but not `cargo check`) if the struct holds pointer arguments such as
    /// `In`, which have no address before a launch, or if it is
    /// [over-aligned](Layout::is_over_aligned), in which case `Signature::pack` knows the offsets.
    #[inline]
    fn pack(&self) -> Vec<u8> {
        let mut bytes = vec![0; const { check_packable(&Self::LAYOUT) }];
        self.__write(&mut bytes);
        bytes
    }

    /// Like [`pack`](Self::pack), into the start of `buffer`. Returns the packed part.
    ///
    /// # Errors
    ///
    /// `buffer` is shorter than `LAYOUT.size()`.
    #[inline]
    fn pack_into<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b mut [u8]> {
        let (name, length) = (Self::LAYOUT.name(), buffer.len());
        let size = const { check_packable(&Self::LAYOUT) };
        let Some(bytes) = buffer.get_mut(..size) else {
            let message = format!("`{name}` packs to {size} bytes, and the buffer has {length}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        };
        bytes.fill(0);
        self.__write(bytes);
        Ok(bytes)
    }

    /// Writes every plain value into `out`, which is zeroed and at least `LAYOUT.size()` long.
    #[doc(hidden)]
    fn __write(&self, out: &mut [u8]);

    #[doc(hidden)]
    fn __pointers<'s>(&'s mut self, found: &mut Found<'_, 's>);

    #[doc(hidden)]
    #[inline]
    fn __geometry(&self) -> StatedGeometry {
        StatedGeometry::default()
    }

    /// Lists the other terms of the contract, at any depth. `at` is 0.
    #[doc(hidden)]
    #[inline]
    fn __contract<C: Checker>(&mut self, _at: usize, _checker: &mut C) {}
}

/// A C struct that is passed by value. Implement it with [the derive](macro@crate::KernelStruct).
pub trait KernelStruct: KernelParam {
    /// The C layout of the members, with tail padding.
    const LAYOUT: Layout;
}

/// A type that can be a field of a [`KernelArgs`] or [`KernelStruct`] struct.
///
/// This crate and its derives implement it: for numbers, `bool`, arrays, [`DeviceAddr`], pointer
/// arguments, everything in [`types`], and your own structs and enums.
///
/// # Safety
///
/// Nothing else may implement it. Launches rely on its hidden items, which may change.
///
/// [`DeviceAddr`]: crate::DeviceAddr
/// [`types`]: crate::types
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    label = "not a kernel parameter type",
    note = "for a type of your own, derive `KernelStruct` or `KernelEnum`",
    note = "for a pointer, use `In`, `Out`, `InOut` or `DeviceAddr`",
    note = "if the kernel does not take this field, mark it `#[kernel_args(skip)]`"
)]
pub unsafe trait KernelParam {
    /// The same as `__TYPE.kind`, but usable from a pointer inside the type itself.
    #[doc(hidden)]
    const __KIND: Kind;

    #[doc(hidden)]
    const __TYPE: Type;

    /// `__TYPE`, with what its pointers point to.
    #[doc(hidden)]
    const __DEEP: Type = Self::__TYPE;

    /// What a pointer to this type sees: `__DEEP`, but `__TYPE` for a struct, which ends any
    /// circle.
    #[doc(hidden)]
    const __POINTEE: Type = Self::__TYPE;

    /// Writes every plain value at the start of `out`, which is zeroed.
    #[doc(hidden)]
    fn __write(&self, out: &mut [u8]);

    /// Reports the pointer arguments inside this value, which sits at offset `at`.
    #[doc(hidden)]
    #[inline]
    fn __pointers<'s>(&'s mut self, _at: usize, _found: &mut Found<'_, 's>) {}

    /// Lists the terms of the structs inside this value, which sits at offset `at`.
    #[doc(hidden)]
    #[inline]
    fn __contract<C: Checker>(&mut self, _at: usize, _checker: &mut C) {}
}

/// Plain data that buffers can hold.
///
/// The derives implement it where it is sound: for a `Copy`, `#[repr(C)]` [`KernelStruct`] whose
/// fields are all elements, and for a `Copy` [`KernelEnum`](crate::KernelEnum) with a zero variant.
///
/// ```
/// use kernel_args::{Element, KernelStruct};
///
/// #[derive(Clone, Copy, KernelStruct)]
/// #[repr(C)]
/// struct Point { x: f32, y: f32 }
///
/// fn fits_a_buffer<T: Element>() {}
/// fits_a_buffer::<f32>();
/// fits_a_buffer::<Point>();
/// ```
///
/// # Safety
///
/// The type has the same size, alignment and member offsets on the host as on the device, and all
/// zero bytes are a valid value of it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a device buffer",
    note = "a struct needs `#[derive(Clone, Copy, KernelStruct)]`, `#[repr(C)]`, and fields that \
            are all elements, none skipped",
    note = "an enum needs `#[derive(Clone, Copy, KernelEnum)]` and a variant that is zero"
)]
pub unsafe trait Element: KernelParam + Copy + Send + Sync + 'static {}

/// Checks the terms of one launch, and remembers the first breach. `at` is an offset in the C
/// layout of the parameters.
pub trait Checker {
    /// What is launched.
    fn extent(&self) -> Extent;

    /// The two fields, each with its offset, may start at the same address.
    fn in_place(&mut self, field: (usize, &impl Measured), other: (usize, &impl Measured));

    /// A condition of the struct at `at`, which has this name.
    fn requires(&mut self, at: usize, name: &'static str, condition: Term<Truth>);

    /// The terms of the field at `at`.
    fn buffer<B: Buffer + KernelParam>(
        &mut self,
        at: usize,
        field: &mut B,
        len: Option<Term>,
        align: Option<Term>,
    );
}
