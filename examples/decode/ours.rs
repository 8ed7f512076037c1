//! The model's ops on kernel-args.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use half::f16;
use kernel_args::{DeviceBuffer, In, InOut, Kernel, KernelArgs, Launch, Out, Runtime};

use crate::Result;
use crate::blas::Blas;
use crate::model::{Backend, Call, IMAGE, KERNELS, Op};

/// All the kernels have this signature.
#[derive(KernelArgs)]
struct Args<'a> {
    a: Option<In<'a, f16>>,
    b: Option<In<'a, f16>>,
    c: Option<In<'a, f16>>,
    out: InOut<'a, f16>,
    n: i32,
    m: i32,
    position: i32,
    /// Only a frozen graph needs its position and its token in device memory.
    step: Option<In<'a, i32>>,
}

/// All that a call of cuBLAS depends on, beside its handle.
#[derive(KernelArgs)]
struct Product<'a> {
    op: Op,
    n: i32,
    m: i32,
    a: In<'a, f16>,
    x: In<'a, f16>,
    y: Out<'a, f16>,
}

pub struct Ours {
    runtime: Runtime,
    stream: Arc<CudaStream>,
    kernels: Vec<Kernel<Args<'static>>>,
    /// Takes the place of the kernel `gemv`.
    blas: Option<Blas>,
    /// Whether a sequence may repeat the work of a call without cuBLAS.
    pub caches_calls: bool,
}

impl Ours {
    pub fn new(runtime: &Runtime, stream: &Arc<CudaStream>, blas: Option<Blas>) -> Result<Self> {
        let module = runtime.load(IMAGE)?;
        let kernels = KERNELS.iter().map(|name| Ok(module.kernel::<Args>(name)?));
        let kernels = kernels.collect::<Result<_>>()?;
        Ok(Self {
            runtime: runtime.clone(),
            stream: stream.clone(),
            kernels,
            blas,
            caches_calls: true,
        })
    }
}

impl Backend for Ours {
    type Tensor = DeviceBuffer<f16>;

    fn uninit(&self, len: usize) -> Result<Self::Tensor> {
        // SAFETY: the model writes each tensor before anything reads it.
        Ok(unsafe { self.runtime.uninit(&self.stream, len) }?)
    }

    unsafe fn launch(
        &self,
        call: Call,
        inputs: &[&Self::Tensor],
        out: &mut Self::Tensor,
    ) -> Result<()> {
        let Call { op, n, m, position } = call;
        if let Some(blas) = self.blas.as_ref().filter(|_| op.is_product()) {
            let (a, x, y) = (inputs[0].into(), inputs[1].into(), out.into());
            let (Self { runtime, stream, .. }, args) = (self, Product { op, n, m, a, x, y });
            // SAFETY: the caller vouches for the sizes. cuBLAS queues its work on this stream, and
            // touches only these arguments and its workspace. Nothing changes the handle's modes.
            return Ok(unsafe {
                let multiply = |blas: &Blas, it: &mut Product| {
                    blas.multiply((it.op, [it.n, it.m]), &it.a, &it.x, &mut it.y)
                };
                match self.caches_calls {
                    true => runtime.cached_library_call(stream, blas, args, multiply),
                    false => runtime.library_call(stream, args, |it| multiply(blas, it)),
                }
            }?);
        }
        let input = |index: usize| inputs.get(index).map(|&tensor| tensor.into());
        let (a, b, c) = (input(0), input(1), input(2));
        let args = Args { a, b, c, out: out.into(), n, m, position, step: None };
        let [blocks, threads] = call.geometry().map(|count| count as usize);
        let launch = Launch::new([blocks], [threads]);
        // SAFETY: the caller vouches for the sizes, and the kernel writes only `out`.
        Ok(unsafe { self.kernels[op as usize].launch(&self.stream, launch, args) }?)
    }

    fn read(&self, tensor: &Self::Tensor) -> Result<[u16; 2]> {
        let mut elements = [f16::ZERO; 2];
        tensor.download(&self.stream, &mut elements)?;
        Ok(elements.map(f16::to_bits))
    }
}
