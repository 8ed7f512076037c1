//! A runtime with a stream and a kernel, and shorthands for using them.

use std::fmt::Debug;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};
use cudarc::nvrtc::Ptx;
use kernel_args::{
    DeviceBuffer, ErrorKind, In, InOut, Kernel, KernelArgs, Launch, Module, Out, Pending, Result,
    Runtime, RuntimeBuilder, TensorMap,
};
use support::kernels::Mix;

use super::Driver;

pub const CUBIN: &[u8] = support::prebuilt!("basics.sm_90.cubin");
pub const MIB: usize = 1 << 20;
/// Words in a host argument that is larger than a staging chunk.
pub const LARGE: usize = (MIB + MIB / 4) / 4;

/// The arguments of `echo_map` in `kernels/tma.cu`.
#[derive(KernelArgs)]
pub struct EchoMap<'a> {
    pub before: u32,
    pub map: TensorMap<'a>,
    pub after: u32,
    pub out: Option<Out<'a, u32>>,
}

pub struct Rig {
    pub runtime: Runtime,
    pub stream: Arc<CudaStream>,
    pub module: Module,
    pub mix: Kernel<Mix<'static>>,
}

impl Driver {
    pub fn rig(self) -> Rig {
        self.rig_with(Runtime::builder())
    }

    pub fn rig_with(self, settings: RuntimeBuilder) -> Rig {
        Rig::new(settings.build(self.ordinal()).unwrap(), CUBIN)
    }
}

impl Rig {
    pub fn new(runtime: Runtime, image: &[u8]) -> Self {
        let (stream, module) =
            (runtime.context().new_stream().unwrap(), runtime.load(image).unwrap());
        Self { mix: module.kernel::<Mix>("mix").unwrap(), runtime, stream, module }
    }

    pub fn new_stream(&self) -> Arc<CudaStream> {
        self.runtime.context().new_stream().unwrap()
    }

    pub fn kernel<A: KernelArgs>(&self, name: &str) -> Kernel<A::Static> {
        self.module.kernel::<A>(name).unwrap()
    }

    pub fn echo_map(&self) -> Kernel<EchoMap<'static>> {
        let module = self.runtime.load(support::prebuilt!("tma.fatbin")).unwrap();
        module.kernel::<EchoMap>("echo_map").unwrap()
    }

    /// A kernel as a program that has only cudarc would load it.
    pub fn cudarc_function(&self, name: &str) -> CudaFunction {
        let module = self.runtime.context().load_module(Ptx::from_binary(CUBIN.to_vec())).unwrap();
        module.load_function(name).unwrap()
    }

    pub fn upload(&self, words: &[u32]) -> DeviceBuffer<u32> {
        self.runtime.upload(&self.stream, words).unwrap()
    }

    pub fn download(&self, buffer: &DeviceBuffer<u32>) -> Vec<u32> {
        buffer.to_vec(&self.stream).unwrap()
    }

    /// `y = 3y + x + k` for `n` elements, on the rig's stream.
    pub fn mix<'a>(
        &self,
        n: usize,
        k: u32,
        x: impl Into<In<'a, u32>>,
        y: impl Into<InOut<'a, u32>>,
    ) -> Result<()> {
        self.mix_on(&self.stream, n, k, x, y)
    }

    pub fn mix_on<'a>(
        &self,
        on: &Arc<CudaStream>,
        n: usize,
        k: u32,
        x: impl Into<In<'a, u32>>,
        y: impl Into<InOut<'a, u32>>,
    ) -> Result<()> {
        launch(&self.mix, on, Launch::linear(n), Mix::new(n, k, x, y))
    }

    pub fn mix_async<'a>(
        &self,
        n: usize,
        k: u32,
        x: impl Into<In<'a, u32>>,
        y: impl Into<InOut<'a, u32>>,
    ) -> Result<Pending<'a>> {
        // SAFETY: as in `launch`.
        unsafe { self.mix.launch_async(&self.stream, Launch::linear(n), Mix::new(n, k, x, y)) }
    }

    #[track_caller]
    pub fn assert_works(&self) {
        let mut y = [1, 2];
        self.mix(2, 100, &[10, 20], &mut y).unwrap();
        assert_eq!(y, [113, 126]);
    }
}

pub fn launch<A: KernelArgs>(
    kernel: &Kernel<A::Static>,
    on: &Arc<CudaStream>,
    launch: Launch,
    args: A,
) -> Result<()> {
    // SAFETY: the fake driver checks each access that its kernels make.
    unsafe { kernel.launch(on, launch, args) }
}

/// A buffer that the fake driver never has to touch all of.
pub fn untouched(rig: &Rig, bytes: usize) -> Result<DeviceBuffer<u32>> {
    // SAFETY: it is never copied to the host.
    unsafe { rig.runtime.uninit(&rig.stream, bytes / 4) }
}

/// Words that differ from place to place, and are quick to make under valgrind.
pub fn words(len: usize, seed: u64) -> Vec<u32> {
    // A prime, so that no two pieces of a transfer are alike.
    const PERIOD: usize = 1021;
    let mut random = fastrand::Rng::with_seed(seed);
    let period: Vec<u32> = (0..PERIOD.min(len)).map(|_| random.u32(..)).collect();
    let mut words = period.repeat(len.div_ceil(PERIOD));
    words.truncate(len);
    words
}

/// What `mix` makes of `y`.
pub fn mixed(k: u32, x: &[u32], y: &[u32]) -> Vec<u32> {
    let mut y = y.to_vec();
    Mix::model(k, x, &mut y);
    y
}

/// Checks that `result` is an error of this kind, whose message has all of `parts`.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}
