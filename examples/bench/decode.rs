//! A token of the model in `examples/decode`.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, result, sys,
};
use cudarc::nvrtc::Ptx;
use kernel_args::{PinnedBuffer, Sequence};

use crate::blas::Blas;
use crate::floor::{self, param};
use crate::measure::{Plan, Times, verify};
use crate::model::{Backend, Call, IMAGE, KERNELS, Model, Op};
use crate::ours::Ours;
use crate::rig::Rig;
use crate::{MIB, Result};

/// The ops through cudarc's safe API.
struct Cudarc {
    stream: Arc<CudaStream>,
    functions: Vec<CudaFunction>,
    blas: Option<Blas>,
}

impl Cudarc {
    fn new(rig: &Rig, blas: Option<Blas>) -> Result<Self> {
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
        if let (Op::Gemv, Some(blas)) = (call.op, &self.blas) {
            return Ok(unsafe { blas.gemv([call.n, call.m], inputs[0], inputs[1], out) }?);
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
struct Bare {
    loaded: Cudarc,
    memory: CudaSlice<u8>,
    start: u64,
    used: Cell<usize>,
    /// The address of the position and the token, or null if they are plain arguments.
    step: u64,
    result: RefCell<PinnedBuffer<u16>>,
}

impl Bare {
    fn new(rig: &Rig, blas: Option<Blas>) -> Result<Self> {
        let memory = unsafe { rig.stream.alloc(640 * MIB) }?;
        Ok(Self {
            loaded: Cudarc::new(rig, blas)?,
            start: floor::address(&memory),
            memory,
            used: Cell::new(0),
            step: 0,
            result: RefCell::new(rig.runtime.host_allocator().zeros(2)?),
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
        if let (Op::Gemv, Some(blas)) = (call.op, blas) {
            return Ok(unsafe { blas.gemv_at([call.n, call.m], [a, b, *out]) }?);
        }
        let [a, b, c, out, step] = [&a, &b, &c, &*out, &self.step].map(param);
        let [n, m, position] = [&call.n, &call.m, &call.position].map(param);
        let params = &mut [a, b, c, out, n, m, position, step];
        floor::launch_on(stream, &functions[call.op as usize], call.geometry(), params)
    }

    fn read(&self, &tensor: &u64) -> Result<[u16; 2]> {
        let (stream, mut bits) = (self.loaded.stream.cu_stream(), self.result.borrow_mut());
        unsafe { result::memcpy_dtoh_async(&mut bits[..], tensor, stream) }?;
        unsafe { result::stream::synchronize(stream) }?;
        Ok([bits[0], bits[1]])
    }
}

/// Times a token of ours, of cudarc launch by launch, and of the floor. All must agree.
fn race(
    (mut ours, mut our_step): (Model<Ours>, impl FnMut(&mut Model<Ours>) -> Result<()>),
    mut cudarc: Model<Cudarc>,
    (mut bare, mut bare_step): (Model<Bare>, impl FnMut(&mut Model<Bare>) -> Result<()>),
) -> Result<Times> {
    let (medians, calls) = Plan { batch: 16, ..Plan::default() }.race(&mut [
        &mut || our_step(&mut ours).and_then(|()| ours.read()),
        &mut || cudarc.step().and_then(|()| cudarc.read()),
        &mut || bare_step(&mut bare).and_then(|()| bare.read()),
    ])?;
    for (name, history) in [("ours", &ours.history), ("the floor", &bare.history)] {
        verify(history, |index| cudarc.history[index]).map_err(|e| format!("{name}: {e}"))?;
    }
    // Weights that overflow would give the same token every time, whatever went wrong.
    match HashSet::<_>::from_iter(&ours.history).len() {
        distinct @ ..8 => Err(format!("only {distinct} distinct results in {calls} tokens").into()),
        _ => Ok(Times::new(&medians)),
    }
}

pub fn eager(rig: &Rig) -> Result<Times> {
    let blas = || Blas::new(&rig.stream).map(Some);
    let bare = Model::new(Bare::new(rig, blas()?)?)?;
    let weights = bare.backend.used.get();
    race(
        (Model::new(Ours::new(&rig.runtime, &rig.stream, blas()?)?)?, Model::step),
        Model::new(Cudarc::new(rig, blas()?)?)?,
        (bare, |bare| {
            bare.backend.used.set(weights);
            bare.step()
        }),
    )
}

/// A graph of one token that is never updated. Its kernels find their input in device memory.
fn freeze<'a>(
    rig: &'a Rig,
    bare: &mut Model<Bare>,
) -> Result<impl FnMut(&mut Model<Bare>) -> Result<()> + use<'a>> {
    let (mut host, device) =
        (rig.runtime.host_allocator().zeros(2)?, rig.stream.alloc_zeros::<i32>(2)?);
    let weights = bare.backend.used.get();
    bare.backend.step = floor::address(&device);
    // cuBLAS loads its kernels in their first call, which is kept out of the capture.
    bare.step()?;
    bare.backend.used.set(weights);
    rig.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let captured = bare.step();
    // cudarc has no way to pass no flag, and this one does nothing without allocation nodes.
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = rig.stream.end_capture(flags);
    let graph = captured.and(Ok(graph?))?.ok_or("the capture gave no graph")?;
    Ok(move |bare: &mut Model<Bare>| {
        host.copy_from_slice(&bare.input());
        floor::upload(rig, floor::address(&device), &host)?;
        Ok(graph.launch()?)
    })
}

fn in_sequence(rig: &Rig, blas: impl Fn() -> Result<Option<Blas>>) -> Result<Times> {
    let mut bare = Model::new(Bare::new(rig, blas()?)?)?;
    let replay = freeze(rig, &mut bare)?;
    let mut sequence = unsafe { Sequence::new(&rig.runtime, &rig.stream).parallel() };
    let ours = Model::new(Ours::new(&rig.runtime, &rig.stream, blas()?)?)?;
    race(
        (ours, |ours| sequence.scope(|_| ours.step())),
        Model::new(Cudarc::new(rig, blas()?)?)?,
        (bare, replay),
    )
}

pub fn with_cublas(rig: &Rig) -> Result<Times> {
    in_sequence(rig, || Blas::new(&rig.stream).map(Some))
}

pub fn with_own_kernel(rig: &Rig) -> Result<Times> {
    in_sequence(rig, || Ok(None))
}
