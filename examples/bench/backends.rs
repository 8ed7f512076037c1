//! The ops of the model in `examples/decode` for its rivals.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, result, sys,
};
use cudarc::nvrtc::Ptx;

use crate::blas::Blas;
use crate::floor::{self, Pinned, param};
use crate::kept_graphs::KeptGraphs;
use crate::model::{Backend, Call, IMAGE, KERNELS, Op};
use crate::rig::Rig;
use crate::{MIB, Result};

/// The ops through cudarc's safe API.
pub struct Cudarc {
    stream: Arc<CudaStream>,
    functions: Vec<CudaFunction>,
    blas: Option<Blas>,
}

impl Cudarc {
    pub fn new(rig: &Rig, blas: Option<Blas>) -> Result<Self> {
        let module = rig.runtime.context().load_module(Ptx::from_binary(IMAGE.to_vec()))?;
        let functions = KERNELS.iter().map(|name| Ok(module.load_function(name)?));
        Ok(Self { stream: rig.stream.clone(), functions: functions.collect::<Result<_>>()?, blas })
    }
}

impl Backend for Cudarc {
    type Tensor = CudaSlice<u16>;

    fn uninit(&self, len: usize) -> Result<Self::Tensor> {
        Ok(unsafe { self.stream.alloc(len) }?)
    }

    unsafe fn launch(
        &self,
        call: Call,
        inputs: &[&Self::Tensor],
        out: &mut Self::Tensor,
    ) -> Result<()> {
        if let Some(blas) = self.blas.as_ref().filter(|_| call.op.is_product()) {
            return Ok(unsafe {
                blas.multiply((call.op, [call.n, call.m]), inputs[0], inputs[1], out)
            }?);
        }
        let mut builder = self.stream.launch_builder(&self.functions[call.op as usize]);
        for index in 0..3 {
            match inputs.get(index) {
                Some(&input) => builder.arg(input),
                None => builder.arg(&0u64),
            };
        }
        builder.arg(out).arg(&call.n).arg(&call.m).arg(&call.position).arg(&0u64);
        let [grid_dim, block_dim] = call.geometry().map(|x| (x, 1, 1));
        unsafe { builder.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        Ok(())
    }

    fn read(&self, tensor: &Self::Tensor) -> Result<[u16; 2]> {
        let mut bits = [0; 2];
        self.stream.memcpy_dtoh(tensor, &mut bits)?;
        self.stream.synchronize()?;
        Ok(bits)
    }
}

/// The ops as bare driver calls. Each tensor is the next part of one allocation.
pub struct Bare {
    loaded: Cudarc,
    memory: CudaSlice<u8>,
    start: u64,
    pub used: Cell<usize>,
    /// The address of the position and the token, or null if they are plain arguments.
    pub step: u64,
    /// Takes the ops in place of the stream.
    pub graphs: Option<RefCell<KeptGraphs>>,
    result: RefCell<Pinned<u16>>,
}

impl Bare {
    pub fn new(rig: &Rig, blas: Option<Blas>) -> Result<Self> {
        let memory = unsafe { rig.stream.alloc(720 * MIB) }?;
        Ok(Self {
            loaded: Cudarc::new(rig, blas)?,
            start: floor::address(&memory),
            memory,
            used: Cell::new(0),
            step: 0,
            graphs: None,
            result: RefCell::new(Pinned::new(&[0; 2])?),
        })
    }
}

impl Backend for Bare {
    type Tensor = u64;

    fn uninit(&self, len: usize) -> Result<u64> {
        let offset = self.used.replace(self.used.get() + (2 * len).next_multiple_of(512));
        assert!(self.used.get() <= self.memory.len(), "the model has outgrown its allocation");
        Ok(self.start + offset as u64)
    }

    unsafe fn launch(&self, call: Call, inputs: &[&u64], out: &mut u64) -> Result<()> {
        let Cudarc { stream, functions, blas } = &self.loaded;
        let [a, b, c] = [0, 1, 2].map(|index| inputs.get(index).map_or(0, |&&address| address));
        let graphs = self.graphs.as_ref().map(RefCell::borrow_mut);
        if let Some(blas) = blas.as_ref().filter(|_| call.op.is_product()) {
            let queue =
                || Ok(unsafe { blas.multiply_at((call.op, [call.n, call.m]), [a, b, *out]) }?);
            return graphs.map_or_else(queue, |mut graphs| graphs.capture(queue));
        }
        let [a, b, c, out, step] = [&a, &b, &c, &*out, &self.step].map(param);
        let [n, m, position] = [&call.n, &call.m, &call.position].map(param);
        let params = &mut [a, b, c, out, n, m, position, step];
        let function = &functions[call.op as usize];
        let Some(mut graphs) = graphs else {
            return floor::launch_on(stream, function, call.geometry(), params);
        };
        let (kernel_params, node) = (params.as_mut_ptr(), floor::node(function, call.geometry()));
        let changes = matches!(call.op, Op::Embed | Op::Rope | Op::Append | Op::Attention);
        graphs.kernel(
            &sys::CUDA_KERNEL_NODE_PARAMS { kernelParams: kernel_params, ..node },
            changes,
            None,
        )
    }

    fn read(&self, &tensor: &u64) -> Result<[u16; 2]> {
        let (stream, mut bits) = (self.loaded.stream.cu_stream(), self.result.borrow_mut());
        unsafe { result::memcpy_dtoh_async(&mut bits[..], tensor, stream) }?;
        unsafe { result::stream::synchronize(stream) }?;
        Ok([bits[0], bits[1]])
    }
}
