//! A library that knows only cudarc, for `Runtime::library_call`.

use cudarc::driver::{
    CudaFunction, DevicePtr, DevicePtrMut, DriverError, LaunchConfig, PushKernelArg, result,
};
use cudarc::nvrtc::Ptx;

use super::*;

#[derive(KernelArgs)]
pub struct LibraryMix<'a> {
    pub n: usize,
    pub k: u32,
    pub x: In<'a, u32>,
    pub y: InOut<'a, u32>,
}

impl<'a> LibraryMix<'a> {
    pub fn new(n: usize, k: u32, x: impl Into<In<'a, u32>>, y: impl Into<InOut<'a, u32>>) -> Self {
        Self { n, k, x: x.into(), y: y.into() }
    }
}

pub struct Library {
    runtime: Runtime,
    pub mix: CudaFunction,
    copy: CudaFunction,
}

type Status = std::result::Result<(), DriverError>;

impl Library {
    pub fn new(runtime: &Runtime) -> Self {
        let module = runtime.context().load_module(Ptx::from_binary(BASICS.to_vec())).unwrap();
        let [mix, copy] = ["mix", "copy"].map(|name| module.load_function(name).unwrap());
        Self { runtime: runtime.clone(), mix, copy }
    }

    pub fn launch(&self, on: &Stream, n: usize, k: u32, [x, y]: [u64; 2]) -> Status {
        let mut builder = on.launch_builder(&self.mix);
        builder.arg(&n).arg(&k).arg(&x).arg(&y);
        unsafe { builder.launch(LaunchConfig::for_num_elems(n as u32)) }.map(drop)
    }

    /// What the library itself does for `mix`.
    pub fn queue(
        &self,
        on: &Stream,
        n: usize,
        k: u32,
        x: &In<'_, u32>,
        y: &mut InOut<'_, u32>,
    ) -> Status {
        let ((x, _reads), (y, _writes)) = (x.device_ptr(on), y.device_ptr_mut(on));
        self.launch(on, n, k, [x, y])
    }

    /// `y = 3y + x + k`.
    pub fn mix(&self, on: &Stream, args: LibraryMix<'_>) -> Result<()> {
        unsafe { self.runtime.library_call(on, args, |a| self.queue(on, a.n, a.k, &a.x, &mut a.y)) }
    }

    /// The same as a cached call. A handle that is a reference has the same bytes each time.
    pub fn cached_mix(&self, on: &Stream, args: LibraryMix<'_>) -> Result<()> {
        unsafe {
            self.runtime.cached_library_call(on, &(self, on), args, |(library, on), a| {
                library.queue(on, a.n, a.k, &a.x, &mut a.y)
            })
        }
    }

    /// One call whose work changes: it mixes, or copies `x` to `y`, or does both in turn.
    pub fn mix_or_copy(&self, on: &Stream, form: u8, args: LibraryMix<'_>) -> Result<()> {
        let queue = |it: &mut LibraryMix| -> Status {
            let (x, y) = (it.x.device_ptr(on).0, it.y.device_ptr_mut(on).0);
            if form > 0 {
                let mut builder = on.launch_builder(&self.copy);
                builder.arg(&it.n).arg(&x).arg(&y);
                unsafe { builder.launch(LaunchConfig::for_num_elems(it.n as u32)) }?;
            }
            if form == 1 { Ok(()) } else { self.launch(on, it.n, it.k, [x, y]) }
        };
        unsafe { self.runtime.library_call(on, args, queue) }
    }

    /// `mix` by way of a stream-ordered allocation, which no step can be.
    pub fn mix_with_allocation(&self, on: &Stream, args: LibraryMix<'_>) -> Result<()> {
        unsafe {
            self.runtime.library_call(on, args, |args| {
                let ((x, _reads), (y, _writes)) =
                    (args.x.device_ptr(on), args.y.device_ptr_mut(on));
                let (raw, bytes) = (on.cu_stream(), 4 * args.n);
                let copy = result::malloc_async(raw, bytes)?;
                result::memcpy_dtod_async(copy, x, bytes, raw)?;
                self.launch(on, args.n, args.k, [copy, y])?;
                result::free_async(copy, raw)
            })
        }
    }
}
