//! Pointer arguments for a `void*`, and for memory that is known only by its address.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::pointer::{In, InOut, Out};
use super::source::{Direction, Place, Source};
use crate::memory::assert_fits_device;
use crate::{DeviceAddr, Element};

macro_rules! constructors {
    ($($name:ident: $writes:literal),*) => {$(
        impl<'a> $name<'a, u8> {
            /// A `void*` argument, from a buffer of any element type.
            ///
            /// A buffer that is written as bytes cannot hold a `bool` or an enum: that does not
            /// compile.
            pub fn untyped<T: Element>(buffer: impl Into<$name<'a, T>>) -> Self {
                const {
                    assert!(
                        !$writes || T::__TYPE.takes_any_bytes(),
                        "a buffer that holds a `bool` or an enum cannot be written as bytes"
                    )
                };
                Self(buffer.into().0, PhantomData)
            }
        }

        impl<'a, T: Element> $name<'a, T> {
            /// An argument for `len` elements of managed memory, or of device memory that another
            /// library owns. Unlike a bare [`DeviceAddr`], it has an extent and a direction.
            ///
            /// # Safety
            ///
            /// The elements are aligned, and kernels in the context of `stream` can reach them.
            /// They stay allocated until all work that takes this argument has run. Nothing here
            /// orders that work against their other uses: the caller does, as by keeping them all
            /// on `stream`.
            pub unsafe fn from_raw_parts(
                stream: &'a Arc<CudaStream>,
                start: DeviceAddr<T>,
                len: usize,
            ) -> Self {
                assert_fits_device::<T>();
                let place = Place::Address { address: start.get(), stream };
                let (bytes, direction) = (len * size_of::<T>(), Direction::$name);
                let source = Source::new(place, bytes, direction).of::<T>();
                // SAFETY: the type holds the borrow of the stream for `'a`.
                Self(unsafe { source.erase() }, PhantomData)
            }
        }
    )*};
}

constructors!(In: false, Out: true, InOut: true);
