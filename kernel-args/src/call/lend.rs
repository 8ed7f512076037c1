//! Lends buffers and pointer arguments to cudarc's copies and libraries.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::args::{In, InOut, Out, Place, Scratch, Source};
use super::scope::{self, Why};
use crate::memory::Region;
use crate::{DeviceBuffer, DeviceView, DeviceViewMut, Element};

impl<'a> Region<'a> {
    #[inline]
    #[track_caller]
    fn lend(self, stream: &'a CudaStream, writes: bool) -> (u64, SyncOnDrop<'a>) {
        if scope::is_any_open() {
            let why = Why::here("cudarc or a library was given a buffer outside a library call");
            if scope::of_cudarc(stream, |scope| scope.lend(self, writes, why)) == Some(true) {
                return (self.address, SyncOnDrop::Sync(None));
            }
            if self.is_exposed() {
                // A library's steps may use the address. If this fails, the scope reports it.
                _ = scope::flush_all(why);
            }
        }
        self.for_cudarc(stream, writes)
    }
}

macro_rules! buffers {
    ($($ty:ty $(, $mut:ident)?;)*) => {$(
        impl<T> DevicePtr<T> for $ty {
            #[track_caller]
            fn device_ptr<'s>(&'s self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.region().lend(stream, false)
            }
        }

        $(impl<T> DevicePtrMut<T> for $ty {
            #[track_caller]
            fn device_ptr_mut<'s>(&'s $mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.region().lend(stream, true)
            }
        })?
    )*};
}

buffers!(DeviceBuffer<T>, mut; DeviceView<'_, T>; DeviceViewMut<'_, T>, mut;);

impl Source<'_> {
    fn stream(&self) -> &Arc<CudaStream> {
        match &self.place {
            Place::Address { stream, .. } => stream,
            Place::Ours(region) => &region.allocation.home.cudarc,
            Place::Cudarc(slice) => slice.home(),
            _ => not_on_device(),
        }
    }

    fn device_ptr<'s>(&'s self, stream: &'s CudaStream, writes: bool) -> (u64, SyncOnDrop<'s>) {
        match &self.place {
            Place::Address { address, .. } => (*address, SyncOnDrop::Sync(None)),
            Place::Ours(region) => region.lend(stream, writes),
            Place::Cudarc(slice) => slice.device_ptr(stream, writes),
            _ => not_on_device(),
        }
    }
}

fn not_on_device() -> ! {
    panic!("host data and scratch space have a device address only inside `library_call`")
}

macro_rules! readable {
    ($($ty:ty),*) => {$(
        impl<T: Element> DeviceSlice<T> for $ty {
            fn len(&self) -> usize {
                self.0.bytes / size_of::<T>()
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.0.stream()
            }
        }

        /// Outside a [library call](crate::Runtime::library_call), this panics unless the argument
        /// was made from device memory.
        impl<T: Element> DevicePtr<T> for $ty {
            fn device_ptr<'s>(&'s self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.0.device_ptr(stream, false)
            }
        }
    )*};
}

macro_rules! writable {
    ($($ty:ty),*) => {$(
        readable!($ty);

        impl<T: Element> DevicePtrMut<T> for $ty {
            fn device_ptr_mut<'s>(&'s mut self, stream: &'s CudaStream) -> (u64, SyncOnDrop<'s>) {
                self.0.device_ptr(stream, true)
            }
        }
    )*};
}

readable!(In<'_, T>);
writable!(Out<'_, T>, InOut<'_, T>, Scratch<T>);
