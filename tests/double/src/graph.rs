//! Graphs that are one chain of nodes. An executable graph is a copy of its source.

use crate::launch::Call;
use crate::state::{Driver, Handle};
use crate::work::Work;

#[derive(Clone)]
pub struct Node {
    /// The source graph's handle and the node's index, in one word.
    handle: Handle,
    /// Of a kernel node. It must still be loaded at each launch.
    function: Option<Handle>,
    work: Work,
}

const INDEX_BITS: u32 = 20;

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
struct Memset {
    address: usize,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

impl Memset {
    fn work(&self) -> Work {
        assert_eq!((self.element_size, self.height), (1, 1), "the double fills one row of bytes");
        Work::Fill { to: self.address, value: self.value as u8, bytes: self.width }
    }
}

impl Driver {
    fn add_node(
        &mut self,
        device: usize,
        graph: Handle,
        after: Option<&Handle>,
        function: Option<Handle>,
        work: Work,
    ) -> Handle {
        let nodes = self.graphs.get(device, graph);
        assert_eq!(after, nodes.last().map(|node| &node.handle), "a node is not after the last");
        let handle = (graph << INDEX_BITS) + nodes.len();
        nodes.push(Node { handle, function, work });
        handle
    }

    fn node(&mut self, device: usize, executable: Handle, node: Handle) -> &mut Node {
        // The node must still be in its source graph.
        self.graphs.get(device, node >> INDEX_BITS);
        let mut nodes = self.graphs.get(device, executable).iter_mut();
        nodes.find(|known| known.handle == node).expect("a node of another graph")
    }
}

in_context!(
    fn cuGraphCreate(driver: _, device: _, graph: &mut Handle, _flags: u32) {
        *graph = driver.graphs.add(device, Vec::new());
    }

    fn cuGraphAddKernelNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: Option<&Handle>,
        _count: usize,
        call: &Call,
    ) {
        let work = driver.prepare(device, call)?;
        *node = driver.add_node(device, graph, after, Some(call.function), work);
    }

    fn cuGraphAddMemsetNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: Option<&Handle>,
        _count: usize,
        memset: &Memset,
        _context: Handle,
    ) {
        *node = driver.add_node(device, graph, after, None, memset.work());
    }

    fn cuGraphInstantiateWithFlags(
        driver: _,
        device: _,
        executable: &mut Handle,
        graph: Handle,
        _flags: u64,
    ) {
        let nodes = driver.graphs.get(device, graph).clone();
        *executable = driver.graphs.add(device, nodes);
    }

    fn cuGraphExecKernelNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        call: &Call,
    ) {
        driver.node(device, executable, node).work = driver.prepare(device, call)?;
    }

    fn cuGraphExecMemsetNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        memset: &Memset,
        _context: Handle,
    ) {
        driver.node(device, executable, node).work = memset.work();
    }

    fn cuGraphLaunch(driver: _, device: _, executable: Handle, stream: Handle) {
        for Node { function, work, .. } in driver.graphs.get(device, executable).clone() {
            if let Some(function) = function {
                driver.function(device, function);
            }
            if let Work::Fill { to, bytes, .. } = work {
                driver.check_device_range(to, bytes);
            }
            driver.push(device, stream, work);
        }
    }

    fn cuGraphDestroy(driver: _, device: _, graph: Handle) {
        driver.graphs.remove(device, graph);
    }

    fn cuGraphExecDestroy(driver: _, device: _, executable: Handle) {
        driver.graphs.remove(device, executable);
    }
);
