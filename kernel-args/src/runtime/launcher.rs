//! The call of a C++ launcher, which generated bindings make through `__v1`.
//!
//! It is a library call that touches only its arguments, so the guard can move them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::handle::Runtime;
use crate::call::{LauncherFacts, Site};
use crate::driver::{Relaxed, Stream, StreamKey, is_fault};
use crate::kernel::library_call;
use crate::{Error, ErrorKind, KernelArgs, Param, Result};

const NO_STREAM: &str = "it takes no stream";
const HOST_ADDRESSES: &str = "it takes host memory that may hold addresses";

/// The functions of the CUDA runtime that the launchers are linked with. Each copy of the runtime
/// has a last error of its own.
#[derive(Clone, Copy, Debug)]
pub struct CudaRuntime {
    /// `cudaGetLastError`.
    pub last_error: unsafe extern "C" fn() -> c_int,
    /// `cudaGetErrorString`.
    pub error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// An `extern "C"` function that queues work.
#[derive(Clone, Copy, Debug)]
pub struct Launcher {
    facts: LauncherFacts,
    has_stream: bool,
    cuda: CudaRuntime,
}

/// The arguments of one call, as C takes them.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    bytes: &'a [u8],
    fields: &'static [Param],
    stream: *mut c_void,
}

impl Arguments<'_> {
    /// The field with this index among those that are not skipped.
    ///
    /// # Safety
    ///
    /// Its bytes are a valid `T`.
    #[inline]
    pub unsafe fn get<T>(self, index: usize) -> T {
        let field = &self.fields[index];
        let bytes = &self.bytes[field.offset()..][..field.size()];
        assert_eq!(bytes.len(), size_of::<T>(), "the bindings are damaged: generate them again");
        // SAFETY: they are as many bytes as a `T` has, and a valid one.
        unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
    }

    /// The `cudaStream_t`.
    #[inline]
    pub fn stream(self) -> *mut c_void {
        self.stream
    }
}

impl Launcher {
    /// One that takes a stream.
    pub const fn new(name: &'static str, cuda: CudaRuntime) -> Self {
        Self { facts: LauncherFacts { name, direct: None }, has_stream: true, cuda }
    }

    /// It queues on a default stream.
    pub const fn without_stream(mut self) -> Self {
        (self.has_stream, self.facts.direct) = (false, Some(NO_STREAM));
        self
    }

    /// It may find addresses in host memory, where a scope cannot see them.
    pub const fn with_host_addresses(mut self) -> Self {
        self.facts.direct = Some(HOST_ADDRESSES);
        self
    }

    /// `function` calls the launcher, and returns its status and its value.
    ///
    /// # Safety
    ///
    /// As for [`Runtime::library_call`], but one without a stream queues on a default stream.
    #[track_caller]
    pub unsafe fn call<A, R, F>(
        &self,
        runtime: &Runtime,
        stream: &Arc<CudaStream>,
        args: A,
        mut function: F,
    ) -> Result<R>
    where
        A: KernelArgs,
        F: FnMut(&mut A, Arguments<'_>) -> (c_int, R),
    {
        let site = Site { code: (typeid::of::<F>(), 0), location: Location::caller() };
        let mut value = None;
        let queue = |args: &mut A, bytes: &[u8], on: Stream<'_>| {
            let (fields, raw) = (A::LAYOUT.params(), on.raw());
            self.run(on, &mut || {
                let (status, result) = function(args, Arguments { bytes, fields, stream: raw });
                value = Some(result);
                status
            })
        };
        let callee = (site, None, Some(&self.facts));
        // SAFETY: it needs what this function does, and `run` orders a default stream.
        unsafe { library_call(&runtime.memory, stream, callee, args, queue) }?;
        Ok(value.expect("a call that is not cached has run"))
    }

    fn run(&self, on: Stream<'_>, function: &mut dyn FnMut() -> c_int) -> Result<()> {
        if !self.has_stream {
            on.refuse_capture("a launcher that takes no stream")?;
            legacy_beside(on).map(|legacy| legacy.wait_stream(on)).transpose()?;
        }
        // SAFETY: it takes nothing, and only resets the thread's last error.
        let last_error = || unsafe { (self.cuda.last_error)() };
        if let earlier @ 1.. = last_error() {
            let (name, cause) = (self.facts.name, self.describe(earlier));
            log::warn!("before the launcher `{name}`, other code left {cause} unchecked");
        }
        let (status, last) = (function(), last_error());
        if !self.has_stream {
            on.current.context().enter()?;
            legacy_beside(on).map(|legacy| on.wait_stream(legacy)).transpose()?;
        }
        if status == 0 && last == 0 { Ok(()) } else { self.fail(on, status, last) }
    }

    #[cold]
    fn fail(&self, on: Stream<'_>, status: c_int, last: c_int) -> Result<()> {
        on.current.context().enter()?;
        // The runtime repeats a fault in every call. The driver reports it as an earlier launch's.
        if [status, last].iter().any(|code| is_fault(code.cast_unsigned())) && !on.is_capturing()? {
            on.synchronize(&Relaxed::enter()?)?;
        }
        let message = match (status, last) {
            (0, _) => format!("a launch or another call in it failed with {}", self.describe(last)),
            _ => format!("it returned {}", self.describe(status)),
        };
        Err(Error::new(ErrorKind::Library, message))
    }

    fn describe(&self, code: c_int) -> String {
        // SAFETY: the runtime has a static text for any number.
        let text = unsafe { CStr::from_ptr((self.cuda.error_string)(code)) };
        format!("error {code} ({})", text.to_string_lossy())
    }
}

/// The legacy stream, unless that is the caller's. It and the per-thread streams wait for each
/// other, so it stands for whichever default stream a launcher was compiled to use.
fn legacy_beside(on: Stream<'_>) -> Option<Stream<'_>> {
    (on.key() != StreamKey::LEGACY).then_some(Stream::legacy(on.current))
}
