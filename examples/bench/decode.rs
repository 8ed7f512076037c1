//! A token of the model in `examples/decode`.

use std::cell::RefCell;
use std::collections::HashSet;

use cudarc::driver::{CudaGraph, sys};
use kernel_args::Sequence;

use crate::backends::{Bare, Cudarc};
use crate::blas::Blas;
use crate::kept_graphs::KeptGraphs;
use crate::measure::{Plan, Times, verify};
use crate::model::{Cache, Model};
use crate::ours::Ours;
use crate::rig::Rig;
use crate::{MIB, Result, floor};

/// The token that the floor repeats where it cannot advance.
const MIDDLE: usize = Cache::Growing as usize / 2;

struct Models {
    ours: Model<Ours>,
    cudarc: Model<Cudarc>,
    bare: Model<Bare>,
    cache: Cache,
    /// The bytes of the bare model that no token frees.
    weights: usize,
}

impl Models {
    fn new(rig: &Rig, cache: Cache, with_cublas: bool) -> Result<Self> {
        let blas = || with_cublas.then(|| Blas::new(&rig.stream)).transpose();
        let mut bare = Model::new(Bare::new(rig, blas()?)?, cache)?;
        let weights = bare.backend.used.get();
        // cuBLAS loads its kernels in their first call, which is kept out of any capture.
        bare.step()?;
        bare.backend.used.set(weights);
        let ours = Model::new(Ours::new(&rig.runtime, &rig.stream, blas()?)?, cache)?;
        Ok(Self {
            ours,
            cudarc: Model::new(Cudarc::new(rig, blas()?)?, cache)?,
            bare,
            cache,
            weights,
        })
    }

    /// Times a token of ours, of cudarc launch by launch, and of the floor. All must agree.
    fn race(
        self,
        mut sequence: Option<Sequence>,
        mut bare_step: impl FnMut(&mut Model<Bare>) -> Result<()>,
    ) -> Result<Times> {
        let Self { mut ours, mut cudarc, mut bare, cache, weights } = self;
        let (medians, calls) = Plan { batch: 16, ..Plan::default() }.race(&mut [
            &mut || {
                match &mut sequence {
                    Some(sequence) => sequence.scope(|_| ours.step()),
                    None => ours.step(),
                }?;
                ours.read()
            },
            &mut || cudarc.step().and_then(|()| cudarc.read()),
            &mut || {
                bare.backend.used.set(weights);
                bare_step(&mut bare).and_then(|()| bare.read())
            },
        ])?;
        let last = if cache == Cache::Growing { MIDDLE } else { calls };
        verify(&ours.history, |index| cudarc.history[index]).map_err(|e| format!("ours: {e}"))?;
        verify(&bare.history, |index| cudarc.history[index.min(last)])
            .map_err(|e| format!("the floor: {e}"))?;
        // Weights that overflow would give the same token every time, whatever went wrong.
        match HashSet::<_>::from_iter(&ours.history).len() {
            distinct @ ..8 => {
                Err(format!("only {distinct} distinct results in {calls} tokens").into())
            }
            _ => Ok(Times::new(&medians)),
        }
    }
}

/// A graph of the next token, which is never updated.
fn freeze(rig: &Rig, bare: &mut Model<Bare>) -> Result<CudaGraph> {
    rig.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let captured = bare.step();
    // cudarc has no way to pass no flag, and this one does nothing without allocation nodes.
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = rig.stream.end_capture(flags);
    Ok(captured.and(Ok(graph?))?.ok_or("the capture gave no graph")?)
}

pub fn eager(rig: &Rig) -> Result<Times> {
    Models::new(rig, Cache::Fixed, true)?.race(None, Model::step)
}

/// The floor's kernels find the position and the token in device memory.
pub fn against_frozen(rig: &Rig, with_cublas: bool) -> Result<Times> {
    let mut models = Models::new(rig, Cache::Fixed, with_cublas)?;
    let (mut host, device) = (floor::Pinned::new(&[0; 2])?, rig.stream.alloc_zeros::<i32>(2)?);
    models.bare.backend.step = floor::address(&device);
    let graph = freeze(rig, &mut models.bare)?;
    let sequence = unsafe { Sequence::new(&rig.runtime, &rig.stream).parallel() };
    models.race(Some(sequence), |bare| {
        host.copy_from_slice(&bare.input());
        floor::upload(rig, bare.backend.step, &host)?;
        Ok(graph.launch()?)
    })
}

pub fn with_plain_calls(rig: &Rig) -> Result<Times> {
    let mut models = Models::new(rig, Cache::Fixed, true)?;
    models.ours.backend.caches_calls = false;
    models.bare.backend.graphs = Some(RefCell::new(KeptGraphs::new(&rig.stream)));
    models.race(Some(Sequence::new(&rig.runtime, &rig.stream)), |bare| {
        bare.step()?;
        bare.backend.graphs.iter().try_for_each(|graphs| graphs.borrow_mut().end_run())
    })
}

pub fn growing(rig: &Rig) -> Result<Times> {
    let mut models = Models::new(rig, Cache::Growing, true)?;
    // Two areas take turns, since a token reads the caches of the one before.
    let Models { bare, weights, .. } = &mut models;
    for token in 1..=MIDDLE {
        bare.step().and_then(|()| bare.read())?;
        bare.backend.used.set(*weights + token % 2 * 32 * MIB);
    }
    let graph = freeze(rig, bare)?;
    models.race(Some(Sequence::new(&rig.runtime, &rig.stream)), |_| Ok(graph.launch()?))
}
