//! One stream, with the same kernels loaded for us and for cudarc.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use kernel_args::{In, InOut, Kernel, KernelArgs, Runtime, RuntimeBuilder};
use support::kernels::{SAXPY, Saxpy};

use crate::Result;

#[derive(Clone)]
pub struct Rig {
    pub runtime: Runtime,
    pub stream: Arc<CudaStream>,
    pub ours: Kernel<Saxpy<'static>>,
    pub saxpy: CudaFunction,
}

pub fn blocks_for(n: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (n.div_ceil(256) as u32, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    }
}

fn load<A: KernelArgs>(
    runtime: &Runtime,
    image: &[u8],
    name: &str,
) -> Result<(Kernel<A::Static>, CudaFunction)> {
    let theirs =
        runtime.context().load_module(Ptx::from_binary(image.to_vec()))?.load_function(name)?;
    Ok((runtime.load(image)?.kernel::<A>(name)?, theirs))
}

impl Rig {
    pub fn new() -> Result<Self> {
        Self::with(Runtime::builder())
    }

    pub fn with(settings: RuntimeBuilder) -> Result<Self> {
        Self::on(settings.build(0)?)
    }

    /// With cudarc's event tracking off.
    pub fn untracked() -> Result<Self> {
        let context = CudaContext::new(0)?;
        unsafe { context.disable_event_tracking() };
        Self::on(Runtime::from_context(&context)?)
    }

    fn on(runtime: Runtime) -> Result<Self> {
        let (ours, saxpy) = load::<Saxpy>(&runtime, SAXPY, "saxpy")?;
        Ok(Self { stream: runtime.context().new_stream()?, runtime, ours, saxpy })
    }

    pub fn load<A: KernelArgs>(&self, name: &str) -> Result<(Kernel<A::Static>, CudaFunction)> {
        load::<A>(&self.runtime, support::kernels::BASICS, name)
    }

    pub fn streams<const N: usize>(&self) -> Result<[Arc<CudaStream>; N]> {
        let streams = (0..N).map(|_| Ok(self.runtime.context().new_stream()?));
        Ok(streams.collect::<Result<Vec<_>>>()?.try_into().expect("there are that many"))
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    #[inline]
    pub fn our_saxpy<'a>(
        &self,
        on: &Arc<CudaStream>,
        n: usize,
        a: f32,
        x: impl Into<In<'a, f32>>,
        y: impl Into<InOut<'a, f32>>,
    ) -> Result<()> {
        Ok(unsafe { self.ours.launch(on, kernel_args::Launch::linear(n), Saxpy::new(n, a, x, y)) }?)
    }

    #[inline]
    pub fn cudarc_saxpy(
        &self,
        n: usize,
        a: f32,
        x: &CudaSlice<f32>,
        y: &mut CudaSlice<f32>,
    ) -> Result<()> {
        unsafe {
            self.stream
                .launch_builder(&self.saxpy)
                .arg(&(n as i32))
                .arg(&a)
                .arg(x)
                .arg(y)
                .launch(blocks_for(n))
        }?;
        Ok(())
    }
}
