//! A hundred launches whose arguments all change from run to run.

use std::ops::Range;
use std::ptr;

use cudarc::driver::{CudaFunction, PushKernelArg, sys};
use kernel_args::Sequence;
use support::kernels::Saxpy;

use crate::Result;
use crate::floor::{self, param};
use crate::measure::{Plan, Times, verify};
use crate::rig::{Rig, blocks_for};

const LAUNCHES: usize = 100;
const SLOT: usize = 256;
const LEN: usize = LAUNCHES * SLOT;

/// The arguments of one saxpy.
struct Step {
    n: i32,
    a: f32,
    /// Of both buffers.
    range: Range<usize>,
}

fn runs() -> impl FnMut() -> [Step; LAUNCHES] {
    let mut run = 0;
    move || {
        run += 1;
        std::array::from_fn(|launch| {
            let start = (run + 3 * launch) % LAUNCHES * SLOT;
            Step {
                n: (SLOT - run % 2) as i32,
                a: ((run + launch) % 5) as f32,
                range: start..start + SLOT,
            }
        })
    }
}

/// A chain of kernel nodes, updated by hand.
struct HandGraph<'a> {
    function: &'a CudaFunction,
    buffers: [u64; 2],
    graph: sys::CUgraph,
    exec: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
}

impl<'a> HandGraph<'a> {
    fn with_node(
        &self,
        Step { n, a, range }: Step,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let [x, y] = self.buffers.map(|start| start + 4 * range.start as u64);
        #[repr(C)]
        struct Packed(i32, f32, u64, u64);
        let (packed, size, key) =
            (Packed(n, a, x, y), size_of::<Packed>(), ptr::without_provenance_mut);
        let mut extra = [key(1), param(&packed), key(2), param(&size), key(0)];
        let node = sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.cu_function(),
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: SLOT as u32,
            blockDimY: 1,
            blockDimZ: 1,
            extra: extra.as_mut_ptr(),
            ..unsafe { std::mem::zeroed() }
        };
        Ok(call(&node).result()?)
    }

    fn new(function: &'a CudaFunction, buffers: [u64; 2]) -> Result<Self> {
        let mut hand = Self {
            function,
            buffers,
            graph: ptr::null_mut(),
            exec: ptr::null_mut(),
            nodes: Vec::new(),
        };
        unsafe { sys::cuGraphCreate(&mut hand.graph, 0) }.result()?;
        for index in 0..LAUNCHES {
            let (mut node, after) = (ptr::null_mut(), &hand.nodes[index.saturating_sub(1)..]);
            let first = after.first().map_or(ptr::null(), ptr::from_ref);
            hand.with_node(Step { n: 0, a: 0.0, range: 0..0 }, |params| unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, hand.graph, first, after.len(), params)
            })?;
            hand.nodes.push(node);
        }
        unsafe { sys::cuGraphInstantiateWithFlags(&mut hand.exec, hand.graph, 0) }.result()?;
        Ok(hand)
    }

    fn run(&self, rig: &Rig, launches: [Step; LAUNCHES]) -> Result<()> {
        for (&node, launch) in self.nodes.iter().zip(launches) {
            self.with_node(launch, |params| unsafe {
                sys::cuGraphExecKernelNodeSetParams_v2(self.exec, node, params)
            })?;
        }
        Ok(unsafe { sys::cuGraphLaunch(self.exec, rig.stream.cu_stream()) }.result()?)
    }
}

impl Drop for HandGraph<'_> {
    fn drop(&mut self) {
        unsafe { [sys::cuGraphExecDestroy(self.exec), sys::cuGraphDestroy(self.graph)] };
    }
}

pub fn hundred(rig: &Rig) -> Result<Times> {
    let (stream, config, ones) = (&rig.stream, blocks_for(SLOT), vec![1f32; LEN]);
    let (kernel, function) = (&rig.ours, &rig.saxpy);
    let (our_x, mut our_y) = (rig.runtime.upload(stream, &ones)?, rig.runtime.zeros(stream, LEN)?);
    let (x, mut y, floor_y) =
        (stream.clone_htod(&ones)?, stream.alloc_zeros(LEN)?, stream.alloc_zeros(LEN)?);
    let mut sequence = Sequence::new(&rig.runtime, stream);
    let hand = HandGraph::new(function, [&x, &floor_y].map(floor::address))?;
    let [mut our_runs, mut cudarc_runs, mut floor_runs] = [(); 3].map(|()| runs());

    let ours = &mut || {
        sequence.run(|run| {
            our_runs().into_iter().try_for_each(|Step { n, a, range }| {
                let (x, y) = (our_x.slice(range.clone())?, our_y.slice_mut(range)?);
                let args = Saxpy { n, a, x: x.into(), y: y.into() };
                Ok(unsafe { kernel.launch(run, config, args) }?)
            })
        })
    };
    let cudarc = &mut || {
        cudarc_runs().into_iter().try_for_each(|Step { n, a, range }| {
            let (x, mut y) = (x.slice(range.clone()), y.slice_mut(range));
            unsafe {
                stream.launch_builder(function).arg(&n).arg(&a).arg(&x).arg(&mut y).launch(config)
            }?;
            Ok(())
        })
    };
    let plan = Plan { batch: 16, timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) = plan.race(&mut [ours, cudarc, &mut || hand.run(rig, floor_runs())])?;

    let mut expected = vec![0.0; LEN];
    for Step { n, a, range } in std::iter::repeat_with(runs()).take(calls).flatten() {
        expected[range][..n as usize].iter_mut().for_each(|y| *y += a);
    }
    for y in [our_y.to_vec(stream)?, stream.clone_dtoh(&y)?, stream.clone_dtoh(&floor_y)?] {
        verify(&y, |index| expected[index])?;
    }
    Ok(Times::new(&medians))
}
