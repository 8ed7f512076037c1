//! The pointer parameters, and what converts into them.

use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};

use super::cudarc_slice::CudarcSlice;
use super::source::{Direction, Place, Source};
use crate::__private::{Constness, Found, Kind, Parts, Type};
use crate::memory::assert_fits_device;
use crate::{DeviceBuffer, DeviceView, DeviceViewMut, Element, KernelParam, PinnedBuffer, Result};

/// A `const T*` parameter: memory that the kernel only reads.
///
/// Make one with `.into()` from a reference to a [`DeviceBuffer`], a [`PinnedBuffer`], cudarc's
/// `CudaSlice`, or a host slice, array or vector, or from a view of device memory. Host data is
/// copied to the device for the launch. An `Option` of it is a pointer that may be null.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let on_host = vec![1.0; 100];
/// let on_device = runtime.upload(stream, &on_host)?;
///
/// let copied: In<f32> = (&on_host).into();
/// let whole: In<f32> = (&on_device).into();
/// let half: In<f32> = on_device.slice(50..)?.into();
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct In<'a, T>(pub(crate) Source<'static>, pub(super) PhantomData<&'a [T]>);

/// A `T*` parameter: memory that the kernel writes, and does not read first.
///
/// Make one as you would an [`In`], from a mutable reference or view. Host data is not copied to
/// the device, only back: the kernel finds zeros, and what it does not write comes back as zero.
///
/// ```
/// use kernel_args::{KernelArgs, Out};
///
/// // __global__ void iota(int n, int *out)
/// #[derive(KernelArgs)]
/// struct Iota<'a> { n: i32, out: Out<'a, i32> }
///
/// let mut numbers = [0; 100];
/// let args = Iota { n: 100, out: (&mut numbers).into() };
/// ```
pub struct Out<'a, T>(pub(crate) Source<'static>, pub(super) PhantomData<&'a mut [T]>);

/// A `T*` parameter: memory that the kernel reads and writes.
///
/// Make one as you would an [`In`], from a mutable reference or view. Host data is copied to the
/// device and back.
///
/// ```
/// use kernel_args::{InOut, KernelArgs};
///
/// // __global__ void negate(int n, float *x)
/// #[derive(KernelArgs)]
/// struct Negate<'a> { n: i32, x: InOut<'a, f32> }
///
/// let mut x = vec![1.0; 100];
/// let args = Negate { n: 50, x: (&mut x[50..]).into() };
/// ```
pub struct InOut<'a, T>(pub(crate) Source<'static>, pub(super) PhantomData<&'a mut [T]>);

/// A `T*` parameter: device memory that lives for one launch.
///
/// Use it for a kernel's workspace, which the host neither fills nor reads.
///
/// ```
/// use kernel_args::{KernelArgs, Scratch};
///
/// // __global__ void reduce(float *partial_sums, unsigned *blocks_done)
/// #[derive(KernelArgs)]
/// struct Reduce { partial_sums: Scratch<f32>, blocks_done: Scratch<u32> }
///
/// let args = Reduce { partial_sums: Scratch::new(128), blocks_done: Scratch::zeroed(1) };
/// ```
#[derive(Clone)]
pub struct Scratch<T>(pub(crate) Source<'static>, PhantomData<T>);

impl<T: Element> Scratch<T> {
    /// Room for `len` elements, which hold whatever the memory held before.
    pub fn new(len: usize) -> Self {
        Self::with(len, false)
    }

    /// Room for `len` elements whose bytes are zero when the kernel starts.
    pub fn zeroed(len: usize) -> Self {
        Self::with(len, true)
    }

    fn with(len: usize, zeroed: bool) -> Self {
        assert_fits_device::<T>();
        // The launch refuses a size that saturated, and names the field.
        let bytes = len.saturating_mul(size_of::<T>());
        Self(Source::new(Place::Scratch { zeroed }, bytes, Direction::Out).of::<T>(), PhantomData)
    }
}

impl<T: Element> InOut<'_, T> {
    /// Two arguments for one device buffer: for a kernel that works in place, or that takes a
    /// buffer both as a pointer and inside a [`TensorMap`](crate::TensorMap). Each converts into an
    /// [`In`] or an [`Out`]. The kernel must allow for the aliasing: no `__restrict__`.
    ///
    /// # Errors
    ///
    /// If the memory is on the host.
    pub fn alias(mut self) -> Result<(Self, Self)> {
        self.0.require_device("an alias")?;
        if let Place::Ours(region) = &mut self.0.place {
            region.unsplit = false;
        }
        Ok((Self(self.0.clone(), PhantomData), self))
    }
}

impl<'a, T> From<InOut<'a, T>> for In<'a, T> {
    fn from(pointer: InOut<'a, T>) -> Self {
        Self(Source { direction: Direction::In, ..pointer.0 }, PhantomData)
    }
}

impl<'a, T> From<InOut<'a, T>> for Out<'a, T> {
    fn from(pointer: InOut<'a, T>) -> Self {
        Self(Source { direction: Direction::Out, ..pointer.0 }, PhantomData)
    }
}

macro_rules! parameters {
    ($($name:ident $(<$a:lifetime>)?: $constness:ident),*) => {$(
        // SAFETY: it is one pointer, and reports only its own source.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element> KernelParam for $name<$($a,)? T> {
            const __KIND: Kind =
                Kind::Pointer { constness: Constness::$constness, pointee: &T::__KIND };
            const __TYPE: Type = Type { pointers: 1, ..Type::plain::<u64>(Self::__KIND) };
            const __DEEP: Type = Self::__TYPE.with(Parts::Pointee(&T::__POINTEE));

            #[inline]
            fn __write(&self, _: &mut [u8]) {}

            #[inline]
            fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
                found(at, &mut self.0);
            }
        }

        // SAFETY: it is one pointer, and reports only its own source.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element> KernelParam for Option<$name<$($a,)? T>> {
            const __KIND: Kind = $name::<T>::__KIND;
            const __TYPE: Type = $name::<T>::__TYPE;
            const __DEEP: Type = $name::<T>::__DEEP;

            #[inline]
            fn __write(&self, _: &mut [u8]) {}

            #[inline]
            fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
                if let Some(pointer) = self {
                    pointer.__pointers(at, found);
                }
            }
        }

        impl<T: Element> fmt::Debug for $name<$($a,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (len, on_host) = (self.0.bytes / size_of::<T>(), self.0.is_on_host());
                f.debug_struct(stringify!($name))
                    .field("len", &len)
                    .field("on_host", &on_host)
                    .finish()
            }
        }
    )*};
}

parameters!(In<'_>: Const, Out<'_>: Mut, InOut<'_>: Mut, Scratch: Either);

macro_rules! conversions {
    ($name:ident, $way:ident: $([$($generics:tt)*] |$value:ident: $from:ty| $source:expr;)*) => {$(
        impl<'a, T: Element, $($generics)*> From<$from> for $name<'a, T> {
            #[inline]
            fn from($value: $from) -> Self {
                let $way = Direction::$name;
                let source: Source<'a> = $source.of::<T>();
                // SAFETY: the type holds the borrow for `'a`, and a launch uses the source only
                // while it holds the value.
                Self(unsafe { source.erase() }, PhantomData)
            }
        }
    )*};
}

conversions! { In, way:
    [] |buffer: &'a DeviceBuffer<T>| Source::ours(buffer.region(), way);
    [] |view: DeviceView<'a, T>| Source::view(view.region(), view.elements(), way);
    [] |view: &'a DeviceView<'_, T>| Source::view(view.region(), view.elements(), way);
    [] |view: &'a DeviceViewMut<'_, T>| Source::view(view.region(), view.elements(), way);
    [] |slice: &'a CudaSlice<T>| Source::cudarc(CudarcSlice::shared(&slice.as_view()), way);
    [] |view: CudaView<'a, T>| Source::cudarc(CudarcSlice::shared(&view), way);
    [] |view: &'a CudaView<'_, T>| Source::cudarc(CudarcSlice::shared(view), way);
    [] |view: &'a CudaViewMut<'_, T>| Source::cudarc(CudarcSlice::shared(&view.as_view()), way);
    [] |buffer: &'a PinnedBuffer<T>| Source::pinned(buffer, way);
    [] |slice: &'a [T]| Source::host(slice, way);
    [] |slice: &'a &[T]| Source::host(*slice, way);
    [] |slice: &'a &mut [T]| Source::host(&**slice, way);
    [const N: usize] |array: &'a [T; N]| Source::host(array.as_slice(), way);
    [] |vector: &'a Vec<T>| Source::host(vector.as_slice(), way);
}

macro_rules! exclusive_conversions {
    ($($name:ident),*) => {$(
        conversions! { $name, way:
            [] |buffer: &'a mut DeviceBuffer<T>| Source::ours(buffer.region(), way);
            [] |view: DeviceViewMut<'a, T>| Source::view(view.region(), view.elements(), way);
            [] |view: &'a mut DeviceViewMut<'_, T>| Source::view(view.region(), view.elements(), way);
            [] |slice: &'a mut CudaSlice<T>|
                Source::cudarc(CudarcSlice::exclusive(slice.as_view_mut()), way);
            [] |view: CudaViewMut<'a, T>| Source::cudarc(CudarcSlice::exclusive(view), way);
            [] |view: &'a mut CudaViewMut<'_, T>|
                Source::cudarc(CudarcSlice::exclusive(view.slice_mut(..)), way);
            [] |buffer: &'a mut PinnedBuffer<T>| Source::pinned(buffer, way);
            [] |slice: &'a mut [T]| Source::host(&raw mut *slice, way);
            [] |slice: &'a mut &mut [T]| Source::host(&raw mut **slice, way);
            [const N: usize] |array: &'a mut [T; N]|
                Source::host(&raw mut *array.as_mut_slice(), way);
            [] |vector: &'a mut Vec<T>| Source::host(&raw mut *vector.as_mut_slice(), way);
        }
    )*};
}

exclusive_conversions!(Out, InOut);
