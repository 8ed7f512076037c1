//! A list of kernels that repeats, kept by hand in short graphs whose nodes get new parameters.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaStream, sys};

use crate::Result;

/// In each graph. Longer ones leave the GPU idle for longer.
const NODES: usize = 16;

struct Graph {
    graph: sys::CUgraph,
    /// Null until its first launch.
    exec: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
}

pub struct KeptGraphs {
    stream: Arc<CudaStream>,
    graphs: Vec<Graph>,
    /// The kernels of this run so far.
    count: usize,
}

impl KeptGraphs {
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self { stream: stream.clone(), graphs: Vec::new(), count: 0 }
    }

    /// The next kernel. It is set only if it `changes`, and has the attributes of `like`.
    pub fn kernel(
        &mut self,
        params: &sys::CUDA_KERNEL_NODE_PARAMS,
        changes: bool,
        like: Option<sys::CUgraphNode>,
    ) -> Result<()> {
        if self.count / NODES == self.graphs.len() {
            let mut graph = ptr::null_mut();
            unsafe { sys::cuGraphCreate(&mut graph, 0) }.result()?;
            self.graphs.push(Graph { graph, exec: ptr::null_mut(), nodes: Vec::new() });
        }
        let Graph { graph, exec, nodes } = &mut self.graphs[self.count / NODES];
        if exec.is_null() {
            let (after, mut node) = (&nodes[nodes.len().saturating_sub(1)..], ptr::null_mut());
            let first = after.first().map_or(ptr::null(), ptr::from_ref);
            unsafe { sys::cuGraphAddKernelNode_v2(&mut node, *graph, first, after.len(), params) }
                .result()?;
            if let Some(like) = like {
                copy_cluster(like, node)?;
            }
            nodes.push(node);
        } else if changes {
            let node = nodes[self.count % NODES];
            unsafe { sys::cuGraphExecKernelNodeSetParams_v2(*exec, node, params) }.result()?;
        }
        self.count += 1;
        if self.count.is_multiple_of(NODES) { self.launch() } else { Ok(()) }
    }

    /// The next kernels are those that `queue` puts on the stream, one after another.
    pub fn capture(&mut self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let (stream, mut graph) = (self.stream.cu_stream(), ptr::null_mut());
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        unsafe { sys::cuStreamBeginCapture_v2(stream, mode) }.result()?;
        queue().and(Ok(unsafe { sys::cuStreamEndCapture(stream, &mut graph) }.result()?))?;
        let (mut nodes, mut count) = ([ptr::null_mut(); 8], 8);
        unsafe { sys::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count) }.result()?;
        for &node in &nodes[..count] {
            let mut params = unsafe { std::mem::zeroed() };
            unsafe { sys::cuGraphKernelNodeGetParams_v2(node, &mut params) }.result()?;
            self.kernel(&params, true, Some(node))?;
        }
        Ok(unsafe { sys::cuGraphDestroy(graph) }.result()?)
    }

    fn launch(&mut self) -> Result<()> {
        let Graph { graph, exec, .. } = &mut self.graphs[(self.count - 1) / NODES];
        if exec.is_null() {
            unsafe { sys::cuGraphInstantiateWithFlags(exec, *graph, 0) }.result()?;
        }
        Ok(unsafe { sys::cuGraphLaunch(*exec, self.stream.cu_stream()) }.result()?)
    }

    pub fn end_run(&mut self) -> Result<()> {
        let launched = if self.count.is_multiple_of(NODES) { Ok(()) } else { self.launch() };
        self.count = 0;
        launched
    }
}

/// The only attribute that the results depend on.
fn copy_cluster(from: sys::CUgraphNode, to: sys::CUgraphNode) -> Result<()> {
    let id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    let mut value = unsafe { std::mem::zeroed() };
    unsafe { sys::cuGraphKernelNodeGetAttribute(from, id, &mut value) }.result()?;
    if unsafe { value.clusterDim.x } != 0 {
        unsafe { sys::cuGraphKernelNodeSetAttribute(to, id, &value) }.result()?;
    }
    Ok(())
}

impl Drop for KeptGraphs {
    fn drop(&mut self) {
        for Graph { graph, exec, .. } in &self.graphs {
            unsafe { [sys::cuGraphExecDestroy(*exec), sys::cuGraphDestroy(*graph)] };
        }
    }
}
