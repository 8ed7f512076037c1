//! Typed device memory, and views of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::allocation::DeviceAllocation;
use super::block::Block;
use super::region::Region;
use crate::memory::resources::Memory;
use crate::{DeviceAddr, Element, Error, ErrorKind, Result};

/// An array in the GPU's memory, for data that stays there between launches. Make one with
/// [`Runtime::zeros`](crate::Runtime::zeros) or [`Runtime::upload`](crate::Runtime::upload), and
/// pass it to a kernel as an [`In`](crate::In), an [`Out`](crate::Out) or an
/// [`InOut`](crate::InOut).
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let x = runtime.upload(stream, &[1, 2, 3])?;
/// let mut y = runtime.zeros::<i32>(stream, 5)?;
/// y.slice_mut(2..)?.copy_from(stream, &x)?;
/// assert_eq!(y.to_vec(stream)?, [0, 0, 1, 2, 3]);
/// # Ok(())
/// # }
/// ```
///
/// It can be used on any stream and thread, and each use is ordered after those that it conflicts
/// with. As long as the stream stays the same, that costs nothing. It can be dropped anywhere, and
/// is freed when the GPU is done with it. cudarc's copies and libraries accept it.
///
/// # Panics
///
/// cudarc's traits cannot fail, so they panic where the use cannot be ordered: when the stream that
/// it would have to wait for is capturing, or the driver fails.
pub struct DeviceBuffer<T> {
    allocation: DeviceAllocation<Arc<Memory>>,
    _elements: PhantomData<T>,
}

/// A range of a [`DeviceBuffer`] for reading, as `&[T]` is of a vector. A kernel takes it as an
/// [`In`](crate::In).
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let x = runtime.upload(stream, &[1, 2, 3, 4])?;
/// assert_eq!(x.slice(1..3)?.to_vec(stream)?, [2, 3]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct DeviceView<'a, T>(pub(super) Region<'a>, pub(super) PhantomData<&'a [T]>);

/// A range of a [`DeviceBuffer`] for writing, as `&mut [T]` is of a vector. A kernel takes it as an
/// [`Out`](crate::Out) or an [`InOut`](crate::InOut).
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let mut matrix = runtime.zeros::<i32>(stream, 4)?;
/// for (mut row, value) in matrix.chunks_mut(2)?.zip(1..) {
///     row.upload(stream, &[value; 2])?;
/// }
/// assert_eq!(matrix.to_vec(stream)?, [1, 1, 2, 2]);
/// # Ok(())
/// # }
/// ```
pub struct DeviceViewMut<'a, T>(pub(super) Region<'a>, pub(super) PhantomData<&'a mut [T]>);

impl<T: Element> DeviceBuffer<T> {
    /// # Safety
    ///
    /// Every element is written before it is read.
    pub(crate) unsafe fn new(allocation: DeviceAllocation<Arc<Memory>>) -> Self {
        Self { allocation, _elements: PhantomData }
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        let Block { address, bytes, .. } = *self.allocation;
        Region {
            memory: &self.allocation.owner,
            allocation: &self.allocation,
            address,
            bytes,
            unsplit: true,
        }
    }
}

impl<'a, T> DeviceView<'a, T> {
    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        self.0
    }
}

impl<'a, T> DeviceViewMut<'a, T> {
    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        self.0
    }
}

/// The parts of `region` with `len` elements each, and a last one with the rest.
fn chunks<T>(
    region: Region<'_>,
    len: usize,
) -> Result<impl DoubleEndedIterator<Item = Region<'_>> + ExactSizeIterator> {
    if len == 0 {
        let message = "a chunk has 0 elements, but must have at least 1";
        return Err(Error::new(ErrorKind::InvalidValue, message));
    }
    let step = len.saturating_mul(size_of::<T>());
    Ok((0..region.bytes).step_by(step).map(move |start| Region {
        address: region.address + start as u64,
        bytes: step.min(region.bytes - start),
        ..region
    }))
}

impl<'a, T: Element> From<&'a DeviceBuffer<T>> for DeviceView<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        Self(buffer.region(), PhantomData)
    }
}

impl<'a, T: Element> From<&DeviceView<'a, T>> for DeviceView<'a, T> {
    fn from(view: &DeviceView<'a, T>) -> Self {
        *view
    }
}

impl<'a, T: Element> From<&'a DeviceViewMut<'_, T>> for DeviceView<'a, T> {
    fn from(view: &'a DeviceViewMut<'_, T>) -> Self {
        Self(view.region(), PhantomData)
    }
}

macro_rules! readable {
    ($($name:ident<$($a:lifetime,)? T> lends for $view:lifetime;)*) => {$(
        impl<$($a,)? T: Element> $name<$($a,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.region().bytes / size_of::<T>()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The bare address. Nothing orders its uses or keeps the memory alive for them.
            pub fn addr(&self) -> DeviceAddr<T> {
                DeviceAddr::new(self.region().address)
            }

            /// A view of the elements in `range`.
            ///
            /// # Errors
            ///
            /// If the range is out of bounds.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceView<$view, T>> {
                Ok(DeviceView(self.region().slice::<T>(range)?, PhantomData))
            }

            /// Views of `len` elements each, in order. The last has fewer if `len` does not divide
            /// the length.
            ///
            /// # Errors
            ///
            /// If `len` is 0.
            pub fn chunks(
                &self,
                len: usize,
            ) -> Result<
                impl DoubleEndedIterator<Item = DeviceView<$view, T>>
                + ExactSizeIterator
                + use<$view, T>,
            > {
                Ok(chunks::<T>(self.region(), len)?.map(|chunk| DeviceView(chunk, PhantomData)))
            }
        }

        impl<$($a,)? T: Element> DeviceSlice<T> for $name<$($a,)? T> {
            fn len(&self) -> usize {
                Self::len(self)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                &self.region().allocation.home.cudarc
            }
        }

        impl<$($a,)? T: Element> DevicePtr<T> for $name<$($a,)? T> {
            fn device_ptr<'s>(&'s self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.region().for_cudarc(stream, false)
            }
        }

        impl<$($a,)? T: Element> fmt::Debug for $name<$($a,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("addr", &self.addr())
                    .field("len", &self.len())
                    .finish()
            }
        }
    )*};
}

readable! {
    DeviceBuffer<T> lends for '_;
    DeviceView<'a, T> lends for 'a;
    DeviceViewMut<'a, T> lends for '_;
}

macro_rules! writable {
    ($($ty:ty),*) => {$(
        impl<T: Element> $ty {
            /// An exclusive view of the elements in `range`.
            ///
            /// # Errors
            ///
            /// If the range is out of bounds.
            pub fn slice_mut(
                &mut self,
                range: impl RangeBounds<usize>,
            ) -> Result<DeviceViewMut<'_, T>> {
                Ok(DeviceViewMut(self.region().slice::<T>(range)?, PhantomData))
            }

            /// Exclusive views of the elements before `mid`, and of the rest.
            ///
            /// # Errors
            ///
            /// If `mid` is past the end.
            pub fn split_at_mut(
                &mut self,
                mid: usize,
            ) -> Result<(DeviceViewMut<'_, T>, DeviceViewMut<'_, T>)> {
                let shared = Region { unsplit: false, ..self.region() };
                let (front, back) = (shared.slice::<T>(..mid)?, shared.slice::<T>(mid..)?);
                Ok((DeviceViewMut(front, PhantomData), DeviceViewMut(back, PhantomData)))
            }

            /// Exclusive views of `len` elements each, in order. The last has fewer if `len` does
            /// not divide the length. Each can go to a stream or a thread of its own.
            ///
            /// # Errors
            ///
            /// If `len` is 0.
            pub fn chunks_mut(
                &mut self,
                len: usize,
            ) -> Result<
                impl DoubleEndedIterator<Item = DeviceViewMut<'_, T>>
                + ExactSizeIterator
                + use<'_, T>,
            > {
                let shared = Region { unsplit: false, ..self.region() };
                Ok(chunks::<T>(shared, len)?.map(|chunk| DeviceViewMut(chunk, PhantomData)))
            }
        }

        impl<T: Element> DevicePtrMut<T> for $ty {
            fn device_ptr_mut<'s>(&'s mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.region().for_cudarc(stream, true)
            }
        }
    )*};
}

writable!(DeviceBuffer<T>, DeviceViewMut<'_, T>);
