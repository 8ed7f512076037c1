//! The impls that the vector and handle types share.

/// Makes a struct a parameter and a buffer element, ours and cudarc's. The struct must be
/// `repr(C)` with CUDA's alignment, and hold just these fields: numbers of one type that fill it.
macro_rules! plain {
    ($name:ident, $kind:expr, $parts:expr, [$($field:tt)*]) => {
        // SAFETY: it has this layout on the device, and holds no pointer argument.
        #[diagnostic::do_not_recommend]
        unsafe impl $crate::KernelParam for $name {
            const __KIND: $crate::__private::Kind = $kind;
            const __TYPE: $crate::__private::Type =
                $crate::__private::Type::plain::<Self>($kind).with($parts);

            #[inline]
            fn __write(&self, out: &mut [u8]) {
                [$(self.$field),*].__write(out);
            }
        }

        // SAFETY: It is laid out as CUDA's type is, and holds only numbers.
        #[diagnostic::do_not_recommend]
        unsafe impl $crate::Element for $name {}

        // SAFETY: It is laid out as CUDA's type is.
        #[cfg(feature = "runtime")]
        unsafe impl cudarc::driver::DeviceRepr for $name {}

        // SAFETY: It holds only numbers.
        #[cfg(feature = "runtime")]
        unsafe impl cudarc::driver::ValidAsZeroBits for $name {}
    };
}

pub(super) use plain;
