//! A graph of one kernel's launches, built and updated by hand.

use std::ptr;

use cudarc::driver::{CudaFunction, sys};

use crate::Result;
use crate::floor::{self, param};
use crate::rig::Rig;

pub struct HandGraph<'a> {
    function: &'a CudaFunction,
    /// Of 256 threads each.
    blocks: u32,
    graph: sys::CUgraph,
    exec: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
}

impl<'a> HandGraph<'a> {
    /// `packed` is laid out as the kernel's parameters.
    fn with_node<P>(
        &self,
        packed: &P,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let (size, key) = (size_of::<P>(), ptr::without_provenance_mut);
        let mut extra = [key(1), param(packed), key(2), param(&size), key(0)];
        let node = sys::CUDA_KERNEL_NODE_PARAMS {
            extra: extra.as_mut_ptr(),
            ..floor::node(self.function, [self.blocks, 256])
        };
        Ok(call(&node).result()?)
    }

    /// The launches go to the branches in turn, and each branch is a chain.
    pub fn new<P>(
        function: &'a CudaFunction,
        blocks: u32,
        branches: usize,
        launches: &[P],
    ) -> Result<Self> {
        let (graph, exec) = (ptr::null_mut(), ptr::null_mut());
        let mut hand = Self { function, blocks, graph, exec, nodes: Vec::new() };
        unsafe { sys::cuGraphCreate(&mut hand.graph, 0) }.result()?;
        for (index, packed) in launches.iter().enumerate() {
            let after = index.checked_sub(branches).map(|earlier| &hand.nodes[earlier]);
            let (first, count) = after.map_or((ptr::null(), 0), |node| (ptr::from_ref(node), 1));
            let mut node = ptr::null_mut();
            hand.with_node(packed, |params| unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, hand.graph, first, count, params)
            })?;
            hand.nodes.push(node);
        }
        unsafe { sys::cuGraphInstantiateWithFlags(&mut hand.exec, hand.graph, 0) }.result()?;
        Ok(hand)
    }

    pub fn run<P>(&self, rig: &Rig, launches: &[P]) -> Result<()> {
        for (&node, packed) in self.nodes.iter().zip(launches) {
            self.with_node(packed, |params| unsafe {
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
