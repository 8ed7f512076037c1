//! What is done to a buffer on a stream: making, zeroing and copying it.

use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::args::{Direction, Source};
use super::packed::{Call, Callee, Pointer};
use super::route;
use super::scope::{self, Why};
use crate::driver::Relaxed;
use crate::memory::{DeviceAllocation, Elements, Memory, Region, Reuse, Way, bytes_of};
use crate::{DeviceBuffer, DeviceView, DeviceViewMut, Element, Error, ErrorKind, Result};

impl<T> DeviceBuffer<T> {
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn uninit(
        (memory, stream): (&Arc<Memory>, &Arc<CudaStream>),
        len: usize,
        elements: &'static Elements,
    ) -> Result<Self> {
        let (bytes, on) = (bytes_of::<T>(len)?, memory.context().enter_stream(stream)?);
        let reuse = scope::of(on, |scope| scope.reuse());
        let mut can_flush = reuse.is_some();
        loop {
            match DeviceAllocation::reusing(memory, on, bytes, reuse.unwrap_or(Reuse::Queued)) {
                // SAFETY: it needs what this function does.
                Ok(allocation) => return Ok(unsafe { Self::new(allocation, elements) }),
                // Dropped memory cannot be freed before the steps that use it are queued.
                Err(error) if can_flush && error.kind() == ErrorKind::OutOfMemory => {
                    scope::flush(on, Why::here("memory ran out"))?;
                    can_flush = false;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Fills a new buffer with zeros, or with a copy of `from`, in the order of `stream`. What is
    /// recorded may never run, so zeros come first unless any bytes are `T`s.
    ///
    /// # Safety
    ///
    /// Zero bytes are a `T`.
    #[track_caller]
    pub(crate) unsafe fn filled(
        mut self,
        stream: &Arc<CudaStream>,
        from: Option<&[T]>,
    ) -> Result<Self> {
        if !(self.elements().takes_any_bytes)() {
            self.region().zero_for_certain(stream)?;
        }
        match from {
            Some(elements) => self.upload(stream, elements),
            None => self.region().zero(stream),
        }?;
        Ok(self)
    }

    /// A copy, made on the stream that this buffer was allocated on.
    ///
    /// # Errors
    ///
    /// If memory runs out, or the driver fails.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let (allocation, region) = (self.region().allocation, self.region());
        let stream = &*allocation.home.cudarc;
        // SAFETY: the elements are those of this buffer. A copy that is recorded may never run,
        // which leaves any bytes, so it is recorded only if those are `T`s.
        let copy =
            unsafe { Self::uninit((&allocation.holder, stream), self.len(), self.elements()) }?;
        copy.region().copy_from::<T>(stream, region)?;
        if !(self.elements().takes_any_bytes)() {
            let on = region.memory.context().enter_stream(stream)?;
            on.refuse_capture("the clone of a buffer that holds a `bool` or an enum")?;
            scope::flush(
                on,
                Why::here("the clone of a `bool` or an enum must not be left undone"),
            )?;
        }
        Ok(copy)
    }
}

/// Panics where [`try_clone`](DeviceBuffer::try_clone) fails.
impl<T> Clone for DeviceBuffer<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.try_clone().expect("cannot clone a `DeviceBuffer`")
    }
}

macro_rules! readable {
    ($($ty:ty),*) => {$(
        impl<T> $ty {
            /// Copies the elements to the host in the order of `stream`, and waits for them.
            ///
            /// # Errors
            ///
            /// If the lengths differ, the stream is capturing, or the driver fails.
            #[track_caller]
            pub fn download(&self, stream: &Arc<CudaStream>, to: &mut [T]) -> Result<()> {
                // SAFETY: it is an exclusive slice.
                unsafe { self.region().transfer(Way::Down, stream, &raw mut *to, false) }
            }

            /// [Downloads](Self::download) the elements into a new vector.
            ///
            /// # Errors
            ///
            /// If the stream is capturing, or the driver fails.
            #[track_caller]
            pub fn to_vec(&self, stream: &Arc<CudaStream>) -> Result<Vec<T>> {
                let mut elements = Vec::<T>::with_capacity(self.len());
                let room = std::ptr::slice_from_raw_parts(elements.as_mut_ptr(), self.len());
                // SAFETY: there is room for all elements, and a download that succeeds writes each.
                unsafe {
                    self.region().transfer(Way::Down, stream, room, false)?;
                    elements.set_len(self.len());
                }
                Ok(elements)
            }
        }
    )*};
}

readable!(DeviceBuffer<T>, DeviceView<'_, T>, DeviceViewMut<'_, T>);

macro_rules! writable {
    ($($ty:ty),*) => {$(
        impl<T> $ty {
            /// Copies `from` to the device in the order of `stream`. The slice is free again when
            /// this returns.
            ///
            /// # Errors
            ///
            /// If the lengths differ, or the driver fails. Under a capture, if `from` is a
            /// [`PinnedBuffer`](crate::PinnedBuffer) or has more than 256 KiB.
            #[track_caller]
            pub fn upload(&mut self, stream: &Arc<CudaStream>, from: &[T]) -> Result<()> {
                // SAFETY: it is a slice.
                unsafe { self.region().transfer(Way::Up, stream, from, self.elements().dense) }
            }

            /// Copies from device memory, in the order of `stream`. `from` is a [`DeviceView`], or a
            /// reference to a buffer or a view.
            ///
            /// # Errors
            ///
            /// If the lengths differ, `from` is of another context, or the driver fails.
            #[track_caller]
            pub fn copy_from<'f>(
                &mut self,
                stream: &Arc<CudaStream>,
                from: impl Into<DeviceView<'f, T>>,
            ) -> Result<()>
            where
                T: 'f,
            {
                self.region().copy_from::<T>(stream, from.into().region())
            }

            /// Sets every byte to zero, in the order of `stream`.
            ///
            /// # Errors
            ///
            /// If the driver fails.
            #[track_caller]
            pub fn zero(&mut self, stream: &Arc<CudaStream>) -> Result<()>
            where
                T: Element,
            {
                self.region().zero(stream)
            }
        }
    )*};
}

writable!(DeviceBuffer<T>, DeviceViewMut<'_, T>);

impl Region<'_> {
    /// # Safety
    ///
    /// The sources are those that `callee` names, and as long as this region.
    #[track_caller]
    unsafe fn send<const N: usize>(
        self,
        stream: &Arc<CudaStream>,
        callee: Callee<'_>,
        sources: [Source<'_>; N],
    ) -> Result<()> {
        let (on, params) = (self.memory.context().enter_stream(stream)?, &mut [0; 16]);
        let pointer = |at| Pointer { source: &sources[at], encoding: None, offset: 8 * at };
        let pointers: [_; N] = std::array::from_fn(pointer);
        // SAFETY: it touches only the sources.
        let mut call =
            unsafe { Call::new(self.memory, (callee, Location::caller()), params, &pointers) };
        if self.bytes == 0 { Ok(()) } else { route::choose(&mut call, &on, on.is_capturing()?) }
    }

    fn require_len<T>(self, what: &str, len: usize) -> Result<()> {
        let required = self.bytes / size_of::<T>();
        if len != required {
            let message = format!("{what} has {len} elements, and the device buffer {required}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        Ok(())
    }

    #[track_caller]
    fn zero(self, stream: &Arc<CudaStream>) -> Result<()> {
        // SAFETY: the source is this region.
        unsafe { self.send(stream, Callee::Zero, [Source::ours(self, Direction::Out)]) }
    }

    /// Zeroes a new buffer ahead of a capture or a scope, whose steps may never run.
    fn zero_for_certain(self, stream: &Arc<CudaStream>) -> Result<()> {
        let on = self.memory.context().enter_stream(stream)?;
        if !on.is_capturing()? {
            return scope::of(on, |_| scope::within(on, None, || self.zero(stream)))
                .unwrap_or(Ok(()));
        }
        let (side, relaxed) = (self.memory.pool.side_stream(on.current), Relaxed::enter()?);
        // SAFETY: this waits for it, and a buffer that was made under a capture has no other uses.
        unsafe { side.zero(self.address, self.bytes) }?;
        side.synchronize(&relaxed).inspect_err(|_| _ = side.drain())
    }

    /// `self` is borrowed exclusively, so the two do not overlap.
    #[track_caller]
    fn copy_from<T>(self, stream: &Arc<CudaStream>, from: Region<'_>) -> Result<()> {
        self.require_len::<T>("the source", from.bytes / size_of::<T>())?;
        self.memory.context().require(from.memory.context().cudarc(), "the source")?;
        let sources = [Source::ours(self, Direction::Out), Source::ours(from, Direction::In)];
        // SAFETY: the lengths are equal.
        unsafe { self.send(stream, Callee::Copy, sources) }
    }

    /// # Safety
    ///
    /// `host` is valid for reading, or for a download is borrowed exclusively and valid for
    /// writing. `dense` elements have no padding.
    #[track_caller]
    pub(crate) unsafe fn transfer<T>(
        self,
        way: Way,
        stream: &Arc<CudaStream>,
        host: *const [T],
        dense: bool,
    ) -> Result<()> {
        self.require_len::<T>("the host slice", host.len())?;
        let sources = match way {
            Way::Up => {
                [Source::ours(self, Direction::Out), Source::host_of(host, dense, Direction::In)]
            }
            Way::Down => {
                [Source::host_of(host, dense, Direction::Out), Source::ours(self, Direction::In)]
            }
        };
        // SAFETY: the lengths are equal, and the host range is valid.
        unsafe { self.send(stream, Callee::Copy, sources) }
    }
}
