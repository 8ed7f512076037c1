//! A hundred launches whose arguments all change from run to run.

use std::ptr;

use cudarc::driver::sys;
use kernel_args::Sequence;

use crate::Result;
use crate::floor::{self, param};
use crate::launches::{N, ONES};
use crate::measure::{Plan, Times, verify};
use crate::rig::Rig;

const LAUNCHES: usize = 100;

/// The factors of successive runs. Each differs from the same launch's in the run before.
fn factors() -> impl FnMut() -> [f32; LAUNCHES] {
    let mut run = 0;
    move || {
        run += 1;
        std::array::from_fn(|launch| ((run + launch) % 3) as f32)
    }
}

/// A chain of saxpy nodes, updated by hand.
struct HandGraph<'a> {
    rig: &'a Rig,
    buffers: [u64; 2],
    graph: sys::CUgraph,
    exec: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
}

impl<'a> HandGraph<'a> {
    fn with_node(
        &self,
        a: f32,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let n = N as i32;
        let mut params = [param(&n), param(&a), param(&self.buffers[0]), param(&self.buffers[1])];
        let node = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.rig.saxpy.cu_function(),
            gridDimX: N.div_ceil(256) as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 256,
            blockDimY: 1,
            blockDimZ: 1,
            kernelParams: params.as_mut_ptr(),
            ..unsafe { std::mem::zeroed() }
        };
        Ok(call(&node).result()?)
    }

    fn new(rig: &'a Rig, buffers: [u64; 2]) -> Result<Self> {
        let mut hand =
            Self { rig, buffers, graph: ptr::null_mut(), exec: ptr::null_mut(), nodes: Vec::new() };
        unsafe { sys::cuGraphCreate(&mut hand.graph, 0) }.result()?;
        for index in 0..LAUNCHES {
            let (mut node, after) = (ptr::null_mut(), &hand.nodes[index.saturating_sub(1)..]);
            let first = after.first().map_or(ptr::null(), ptr::from_ref);
            hand.with_node(0.0, |params| unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, hand.graph, first, after.len(), params)
            })?;
            hand.nodes.push(node);
        }
        unsafe { sys::cuGraphInstantiateWithFlags(&mut hand.exec, hand.graph, 0) }.result()?;
        Ok(hand)
    }

    fn run(&self, factors: [f32; LAUNCHES]) -> Result<()> {
        for (&node, a) in self.nodes.iter().zip(factors) {
            self.with_node(a, |params| unsafe {
                sys::cuGraphExecKernelNodeSetParams_v2(self.exec, node, params)
            })?;
        }
        Ok(unsafe { sys::cuGraphLaunch(self.exec, self.rig.stream.cu_stream()) }.result()?)
    }
}

impl Drop for HandGraph<'_> {
    fn drop(&mut self) {
        unsafe { [sys::cuGraphExecDestroy(self.exec), sys::cuGraphDestroy(self.graph)] };
    }
}

pub fn hundred(rig: &Rig) -> Result<Times> {
    let stream = &rig.stream;
    let (our_x, mut our_y) = (rig.runtime.upload(stream, &ONES)?, rig.runtime.zeros(stream, N)?);
    let (x, mut y, floor_y) =
        (stream.clone_htod(&ONES)?, stream.alloc_zeros(N)?, stream.alloc_zeros(N)?);
    let mut sequence = Sequence::new(&rig.runtime, stream);
    let hand = HandGraph::new(rig, [&x, &floor_y].map(floor::address))?;
    let [mut ours, mut cudarc, mut floor] = [(); 3].map(|()| factors());

    let (medians, calls) = Plan { timed_end: &|| rig.sync(), ..Plan::default() }.race(&mut [
        &mut || {
            sequence.run(|run| {
                ours().into_iter().try_for_each(|a| rig.our_saxpy(run, N, a, &our_x, &mut our_y))
            })
        },
        &mut || cudarc().into_iter().try_for_each(|a| rig.cudarc_saxpy(N, a, &x, &mut y)),
        &mut || hand.run(floor()),
    ])?;
    let expected: f32 = std::iter::repeat_with(factors()).take(calls).flatten().sum();
    for y in [our_y.to_vec(stream)?, stream.clone_dtoh(&y)?, stream.clone_dtoh(&floor_y)?] {
        verify(&y, |_| expected)?;
    }
    Ok(Times::new(&medians))
}
