//! Stand-ins for [`KernelParam`] that differ only in their error message.
//!
//! The derives pick one by how a field's type is spelled. The type still decides whether there is
//! an error, so a user's own `Vec` is not mistaken for the standard one.

use super::param::Type;
use super::traits::Checker;
use super::traits::{Found, KernelParam};

macro_rules! hints {
    ($($name:ident $(: $bound:ident)?, $label:literal, $fix:literal;)*) => {$(
        #[doc = $label]
        #[diagnostic::on_unimplemented(
            message = "`{Self}` cannot be passed to a kernel",
            label = $label,
            note = $fix
        )]
        #[allow(missing_docs)]
        pub trait $name {
            const __TYPE: Type;
            const __DEEP: Type;
            fn __write(&self, out: &mut [u8]);
            fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>);
            fn __contract<C: Checker>(&mut self, at: usize, checker: &mut C);
        }

        #[diagnostic::do_not_recommend]
        impl<T: KernelParam $(+ $bound)?> $name for T {
            const __TYPE: Type = <T as KernelParam>::__TYPE;
            const __DEEP: Type = <T as KernelParam>::__DEEP;

            #[inline]
            fn __write(&self, out: &mut [u8]) {
                KernelParam::__write(self, out);
            }

            #[inline]
            fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
                KernelParam::__pointers(self, at, found);
            }

            #[inline]
            fn __contract<C: Checker>(&mut self, at: usize, checker: &mut C) {
                KernelParam::__contract(self, at, checker);
            }
        }
    )*};
}

hints! {
    HostData, "this is host memory, which the GPU cannot read",
        "declare the field as `In<'a, T>`, `Out<'a, T>` or `InOut<'a, T>`, and fill it with `.into()`";
    HostPointer, "a raw pointer may point to host memory",
        "use `DeviceAddr<T>` for a device address, or `In`, `Out` or `InOut` for a buffer";
    Text, "this is host memory, which the GPU cannot read",
        "declare the field as `In<'a, u8>`, and fill it with `text.as_bytes().into()`";
    Character, "Rust's `char` is 4 bytes, and C's is 1",
        "use `i8` or `u8` for `char`, or `u32` for `char32_t`";
    Marker, "this is zero-sized, and no C type is",
        "mark the field `#[kernel_args(skip)]`, or use `kernel_args::types::Empty` for an empty C++ struct";
    Packed: Copy, "a packed struct holds only kernel parameter types that are `Copy`",
        "derive `Clone` and `Copy` for a type of your own, and use `DeviceAddr` for a pointer";
}
