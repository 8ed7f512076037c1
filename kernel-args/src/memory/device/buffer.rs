//! Typed device memory, and views of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DeviceSlice};

use super::allocation::DeviceAllocation;
use super::elements::Elements;
use super::region::Region;
use crate::memory::resources::Memory;
use crate::{DeviceAddr, Error, ErrorKind, Result};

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
    elements: &'static Elements,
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
pub struct DeviceView<'a, T>(Region<'a>, &'static Elements, PhantomData<&'a [T]>);

impl<T> Clone for DeviceView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceView<'_, T> {}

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
pub struct DeviceViewMut<'a, T>(Region<'a>, &'static Elements, PhantomData<&'a mut [T]>);

impl<T> DeviceBuffer<T> {
    /// # Safety
    ///
    /// `elements` describes `T`, whose values are plain bytes. Every element is written before it is read.
    pub(crate) unsafe fn new(
        allocation: DeviceAllocation<Arc<Memory>>,
        elements: &'static Elements,
    ) -> Self {
        Self { allocation, elements, _elements: PhantomData }
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::whole(&self.allocation)
    }

    #[inline]
    pub(crate) fn elements(&self) -> &'static Elements {
        self.elements
    }
}

macro_rules! views {
    ($($name:ident),*) => {$(
        impl<'a, T> $name<'a, T> {
            /// # Safety
            ///
            /// The region is borrowed as this kind of view demands, and holds `T`s as a buffer with
            /// these `elements` does.
            pub(crate) unsafe fn new(region: Region<'a>, elements: &'static Elements) -> Self {
                Self(region, elements, PhantomData)
            }

            #[inline]
            pub(crate) fn region(&self) -> Region<'a> {
                self.0
            }

            #[inline]
            pub(crate) fn elements(&self) -> &'static Elements {
                self.1
            }
        }
    )*};
}

views!(DeviceView, DeviceViewMut);

impl<T> DeviceView<'_, T> {
    /// Views of the elements before `mid`, and of the rest.
    ///
    /// # Errors
    ///
    /// If `mid` is past the end.
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..mid)?, self.slice(mid..)?))
    }
}

impl<T> DeviceViewMut<'_, T> {
    /// [`split_at_mut`](Self::split_at_mut) for halves that last as long as this view would have.
    ///
    /// # Errors
    ///
    /// If `mid` is past the end.
    pub fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        let (shared, view) =
            (Region { unsplit: false, ..self.0 }, |it| Self(it, self.1, PhantomData));
        Ok((view(shared.slice::<T>(..mid)?), view(shared.slice::<T>(mid..)?)))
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

impl<'a, T> From<&'a DeviceBuffer<T>> for DeviceView<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        buffer.as_view()
    }
}

impl<'a, T> From<&DeviceView<'a, T>> for DeviceView<'a, T> {
    fn from(view: &DeviceView<'a, T>) -> Self {
        *view
    }
}

impl<'a, T> From<&'a DeviceViewMut<'_, T>> for DeviceView<'a, T> {
    fn from(view: &'a DeviceViewMut<'_, T>) -> Self {
        view.as_view()
    }
}

macro_rules! readable {
    ($($name:ident<$($a:lifetime,)? T> lends for $view:lifetime;)*) => {$(
        impl<$($a,)? T> $name<$($a,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.region().bytes / size_of::<T>()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The stream that the buffer was allocated on. It can be used on any other too.
            pub fn stream(&self) -> &Arc<CudaStream> {
                &self.region().allocation.home.cudarc
            }

            /// The bare address. Nothing orders its uses or keeps the memory alive for them. From
            /// now on, no work on this allocation joins the graph of a [sequence](crate::Sequence).
            pub fn addr(&self) -> DeviceAddr<T> {
                DeviceAddr::new(self.region().expose())
            }

            /// A view of all elements.
            pub fn as_view(&self) -> DeviceView<$view, T> {
                DeviceView(self.region(), self.elements(), PhantomData)
            }

            /// A view of the elements in `range`.
            ///
            /// # Errors
            ///
            /// If the range is out of bounds.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceView<$view, T>> {
                Ok(DeviceView(self.region().slice::<T>(range)?, self.elements(), PhantomData))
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
                let elements = self.elements();
                Ok(chunks::<T>(self.region(), len)?.map(|it| DeviceView(it, elements, PhantomData)))
            }
        }

        impl<$($a,)? T> DeviceSlice<T> for $name<$($a,)? T> {
            fn len(&self) -> usize {
                Self::len(self)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                Self::stream(self)
            }
        }

        impl<$($a,)? T> fmt::Debug for $name<$($a,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("addr", &DeviceAddr::<T>::new(self.region().address))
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
        impl<T> $ty {
            /// An exclusive view of all elements.
            pub fn as_view_mut(&mut self) -> DeviceViewMut<'_, T> {
                DeviceViewMut(self.region(), self.elements(), PhantomData)
            }

            /// An exclusive view of the elements in `range`.
            ///
            /// # Errors
            ///
            /// If the range is out of bounds.
            pub fn slice_mut(
                &mut self,
                range: impl RangeBounds<usize>,
            ) -> Result<DeviceViewMut<'_, T>> {
                Ok(DeviceViewMut(self.region().slice::<T>(range)?, self.elements(), PhantomData))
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
                self.as_view_mut().split_at(mid)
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
                let elements = self.elements();
                Ok(chunks::<T>(shared, len)?.map(|it| DeviceViewMut(it, elements, PhantomData)))
            }
        }
    )*};
}

writable!(DeviceBuffer<T>, DeviceViewMut<'_, T>);
