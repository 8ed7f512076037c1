//! Calls into libraries such as cuBLAS.

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::handle::Runtime;
use crate::call::Site;
use crate::driver::Stream;
use crate::kernel::library_call;
use crate::{Error, ErrorKind, KernelArgs, Result};

impl Runtime {
    /// Calls a library such as cuBLAS on `stream`, in a way that joins the graph of a
    /// [`Sequence`](crate::Sequence). The pointer arguments are ordered and kept alive as for a
    /// launch, and inside `queue` cudarc's libraries accept them.
    ///
    /// `queue` is called every time. In a [scope](crate::Sequence::scope), all but the first call from
    /// each place run under a capture, whose kernels, copies and memsets become steps. If that shows
    /// that the call cannot join a graph, the capture is dropped and `queue` is called once more. The
    /// calls from that place then go to the stream by themselves.
    ///
    /// ```no_run
    /// use kernel_args::cudarc::driver::CudaStream;
    /// use kernel_args::{DeviceBuffer, In, KernelArgs, Out, Result, Runtime};
    /// # use std::sync::Arc;
    ///
    /// #[derive(KernelArgs)]
    /// struct Duplicate<'a> { from: In<'a, f32>, to: Out<'a, f32> }
    ///
    /// # fn step(runtime: &Runtime, stream: &Arc<CudaStream>, x: &DeviceBuffer<f32>, y: &mut DeviceBuffer<f32>) -> Result<()> {
    /// let args = Duplicate { from: x.into(), to: y.into() };
    /// // SAFETY: the copy is on `stream`, and touches only the arguments.
    /// unsafe { runtime.library_call(stream, args, |it| stream.memcpy_dtod(&it.from, &mut it.to)) }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Library`](crate::ErrorKind::Library) with the closure's error, or as for
    /// [`Kernel::launch`](crate::Kernel::launch).
    ///
    /// # Safety
    ///
    /// The work keeps to the safety section of `Kernel::launch`, and:
    ///
    /// - it is queued on `stream`. In a scope, no other thread queues work there during this call,
    ///   or waits for the whole context;
    /// - it touches only `args`, those of our buffers that the closure borrows, and the library's
    ///   own memory, such as its workspace, which outlives the sequence's run. Its kernels stay
    ///   loaded for as long as the sequence lives;
    /// - after its first call, the library does not count on work of a capture that is dropped;
    /// - the closure does not keep a pointer argument, or a clone of one.
    #[track_caller]
    pub unsafe fn library_call<A, E, F>(
        &self,
        stream: &Arc<CudaStream>,
        args: A,
        mut queue: F,
    ) -> Result<()>
    where
        A: KernelArgs,
        E: Display,
        F: FnMut(&mut A) -> Result<(), E>,
    {
        let site = Site { code: (typeid::of::<F>(), 0), location: Location::caller() };
        let queue = |it: &mut A, _: &[u8], _: Stream<'_>| queue(it).map_err(library_error);
        // SAFETY: it needs what this function does.
        unsafe { library_call(&self.memory, stream, (site, None, None), args, queue) }
    }

    /// [`library_call`](Self::library_call), but a scope calls `queue` only for a value of `handle`
    /// and `args` that its recent runs have not seen. That spares the library's own time on the
    /// host, which is about 10 µs for cuBLAS.
    ///
    /// ```no_run
    /// # use kernel_args::{*, cudarc::driver::CudaStream};
    /// # use std::sync::Arc;
    /// # #[derive(KernelArgs)]
    /// # struct Duplicate<'a> { from: In<'a, f32>, to: Out<'a, f32> }
    /// # fn step(runtime: &Runtime, stream: &Arc<CudaStream>, args: Duplicate) -> Result<()> {
    /// // SAFETY: the copy is on `stream`, and depends only on the arguments.
    /// unsafe {
    ///     runtime.cached_library_call(stream, stream, args, |on, it| on.memcpy_dtod(&it.from, &mut it.to))
    /// }
    /// # }
    /// ```
    ///
    /// A value that the closure captured would be missed, so such a closure does not compile. Nor
    /// does a struct with a skipped field that holds anything.
    ///
    /// ```compile_fail,E0308
    /// # use kernel_args::{*, cudarc::driver::CudaStream};
    /// # #[derive(KernelArgs)]
    /// # struct Duplicate<'a> { from: In<'a, f32>, to: Out<'a, f32> }
    /// # fn step(runtime: &Runtime, stream: &std::sync::Arc<CudaStream>, args: Duplicate) -> Result<()> {
    /// unsafe {
    ///     runtime.cached_library_call(stream, &(), args, |(), it| stream.memcpy_dtod(&it.from, &mut it.to))
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `library_call`.
    ///
    /// # Safety
    ///
    /// As for `library_call`, and:
    ///
    /// - the work depends only on the bytes of `*handle`, and on the values, addresses and lengths
    ///   in `args`. What lies behind the handle, such as cuBLAS's math mode and its workspace, stays
    ///   as it is for as long as the sequence makes this call;
    /// - no other thread changes the bytes of `*handle` during this call, as locking a `Mutex` does.
    #[track_caller]
    pub unsafe fn cached_library_call<H, A: KernelArgs, E: Display>(
        &self,
        stream: &Arc<CudaStream>,
        handle: &H,
        args: A,
        queue: fn(&H, &mut A) -> Result<(), E>,
    ) -> Result<()> {
        const {
            assert!(
                !A::LAYOUT.terms().has(crate::__private::Terms::SKIPPED),
                "a cached call would miss the value of a skipped field: pass it in the handle"
            )
        };
        let code = (typeid::of::<(H, A)>(), queue as usize);
        let site = Site { code, location: Location::caller() };
        let queue = |it: &mut A, _: &[u8], _: Stream<'_>| queue(handle, it).map_err(library_error);
        // SAFETY: any bytes are `MaybeUninit`s, and these do not change. The rest is this function's
        // own safety section.
        unsafe {
            let bytes = std::slice::from_raw_parts((&raw const *handle).cast(), size_of::<H>());
            library_call(&self.memory, stream, (site, Some(bytes), None), args, queue)
        }
    }
}

fn library_error(error: impl Display) -> Error {
    Error::new(ErrorKind::Library, error.to_string())
}
