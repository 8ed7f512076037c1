//! Graphs, and the calls that build them.

use std::slice;
use std::sync::Arc;

use crate::device_updates::DEVICE_UPDATABLE;
use crate::launch::Call;
use crate::node_params::{Memcpy, Memset};
use crate::report::NOT_SUPPORTED;
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::user_object::UserObject;
use crate::work::Work;

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub objects: Vec<Arc<UserObject>>,
    /// An executable graph is a copy of this one.
    pub source: Option<Handle>,
    pub programmatic_edges: Vec<(usize, usize)>,
    /// It has updatable nodes, and has not been uploaded since the host has set one.
    pub needs_upload: bool,
}

#[derive(Clone)]
pub struct Node {
    pub task: Task,
    /// The indices of the nodes that it depends on.
    pub after: Vec<usize>,
    /// The pointers to its parameters, once they were read back.
    pub pointers: Vec<usize>,
    /// By the device.
    pub is_updatable: bool,
    pub is_enabled: bool,
}

#[derive(Clone)]
pub enum Task {
    Work(Work),
    Child(Graph),
}

// `CUgraphNodeType`.
const KERNEL: i32 = 0;
const ALLOCATION: i32 = 10;

impl Task {
    /// Its `CUgraphNodeType`.
    pub fn kind(&self) -> i32 {
        match self {
            Self::Work(Work::Kernel(_)) => KERNEL,
            Self::Work(Work::Copy { .. }) => 1,
            Self::Work(Work::Fill { .. }) => 2,
            Self::Child(_) => 4,
            #[cfg(feature = "current")]
            Self::Work(Work::Allocate(_)) => ALLOCATION,
            #[cfg(feature = "current")]
            Self::Work(Work::Free(_)) => 11,
            Self::Work(_) => unreachable!("no graph holds such work"),
        }
    }
}

impl Graph {
    pub fn allocates(&self) -> bool {
        self.nodes.iter().any(|node| node.task.kind() >= ALLOCATION)
    }
}

const INDEX_BITS: u32 = 20;

/// A node's handle is that of its graph and its index, in one word.
pub fn node_handle(graph: Handle, index: usize) -> Handle {
    (graph << INDEX_BITS) + index
}

pub fn index_in(graph: Handle, node: Handle) -> usize {
    assert_eq!(node >> INDEX_BITS, graph, "a node of another graph");
    node - node_handle(graph, 0)
}

/// An array that the caller passes as a pointer and a count.
fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller passes that many, and they are used only during the call.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}

impl Driver {
    pub fn graph(&mut self, device: usize, graph: Handle) -> &mut Graph {
        let graph = self.graphs.get(device, graph);
        assert!(graph.source.is_none(), "an executable graph in place of a graph");
        graph
    }

    pub fn copy_of(&mut self, device: usize, graph: Handle) -> Status<Graph> {
        let graph = self.graph(device, graph);
        if graph.allocates() { Err(NOT_SUPPORTED) } else { Ok(graph.clone()) }
    }

    pub fn node(&mut self, device: usize, node: Handle) -> &mut Node {
        let graph = node >> INDEX_BITS;
        &mut self.graph(device, graph).nodes[index_in(graph, node)]
    }

    pub fn add_node(
        &mut self,
        device: usize,
        graph: Handle,
        after: &[Handle],
        task: Task,
    ) -> Status<Handle> {
        let mut after: Vec<_> = after.iter().map(|&node| index_in(graph, node)).collect();
        after.sort_unstable();
        if after.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(INVALID_VALUE);
        }
        let nodes = &mut self.graph(device, graph).nodes;
        nodes.push(Node {
            task,
            after,
            pointers: Vec::new(),
            is_updatable: false,
            is_enabled: true,
        });
        Ok(node_handle(graph, nodes.len() - 1))
    }
}

in_context!(
    fn cuGraphCreate(driver: _, device: _, graph: &mut Handle, _flags: u32) {
        *graph = driver.graphs.add(device, Graph::default());
    }

    fn cuGraphClone(driver: _, device: _, clone: &mut Handle, graph: Handle) {
        let copy = driver.copy_of(device, graph)?;
        *clone = driver.graphs.add(device, copy);
    }

    fn cuGraphDestroy(driver: _, device: _, graph: Handle) {
        assert!(!driver.captures.contains_key(&graph), "a graph is destroyed during its capture");
        driver.graph(device, graph);
        driver.graphs.remove(device, graph);
    }

    fn cuGraphDestroyNode(driver: _, device: _, node: Handle) {
        let (index, graph) =
            (index_in(node >> INDEX_BITS, node), driver.graph(device, node >> INDEX_BITS));
        assert_eq!(index + 1, graph.nodes.len(), "only the last node can be destroyed here");
        if graph.allocates() {
            return Err(NOT_SUPPORTED);
        }
        graph.nodes.pop();
        graph.programmatic_edges.retain(|&(_, to)| to != index);
    }

    fn cuGraphAddKernelNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        call: &Call,
    ) {
        let work = driver.prepare(device, call)?;
        *node = driver.add_node(device, graph, list(after, count), Task::Work(work))?;
    }

    fn cuGraphAddMemsetNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        memset: &Memset,
        _context: Handle,
    ) {
        let work = memset.work(driver)?;
        *node = driver.add_node(device, graph, list(after, count), Task::Work(work))?;
    }

    fn cuGraphAddMemcpyNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        memcpy: &Memcpy,
        _context: Handle,
    ) {
        let work = memcpy.work(driver)?;
        *node = driver.add_node(device, graph, list(after, count), Task::Work(work))?;
    }

    fn cuGraphAddChildGraphNode(
        driver: _,
        device: _,
        node: &mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        child: Handle,
    ) {
        let child = driver.copy_of(device, child)?;
        *node = driver.add_node(device, graph, list(after, count), Task::Child(child))?;
    }

    fn cuGraphKernelNodeSetAttribute(
        driver: _,
        device: _,
        node: Handle,
        id: i32,
        value: &[u32; 3],
    ) {
        let node = driver.node(device, node);
        match (&mut node.task, id) {
            // A copy may stand for the copy kernel.
            (Task::Work(Work::Kernel(_) | Work::Copy { .. }), DEVICE_UPDATABLE) => {
                node.is_updatable = value[0] == 1
            }
            (Task::Work(Work::Kernel(run)), 4) => run.cluster = *value,
            (Task::Work(Work::Kernel(_)), _) => {}
            _ => return Err(INVALID_VALUE),
        }
    }

    fn cuGraphGetNodes(driver: _, device: _, graph: Handle, nodes: *mut Handle, count: &mut usize) {
        let len = driver.graph(device, graph).nodes.len();
        if !nodes.is_null() {
            for index in 0..*count {
                let node = if index < len { node_handle(graph, index) } else { 0 };
                // SAFETY: the caller passes room for `count` nodes.
                unsafe { nodes.add(index).write(node) };
            }
        }
        *count = if nodes.is_null() { len } else { len.min(*count) };
    }

    fn cuGraphNodeGetType(driver: _, device: _, node: Handle, kind: &mut i32) {
        *kind = driver.node(device, node).task.kind();
    }
);

#[cfg(feature = "current")]
in_context!(
    // A `CUgraphEdgeData` is the two ports, the type and five zeros.
    fn cuGraphAddDependencies_v2(
        driver: _,
        device: _,
        graph: Handle,
        from: *const Handle,
        to: *const Handle,
        data: *const [u8; 8],
        count: usize,
    ) {
        for (edge, (&from, &to)) in list(from, count).iter().zip(list(to, count)).enumerate() {
            let (from, to) = (index_in(graph, from), index_in(graph, to));
            let graph = driver.graph(device, graph);
            let kernels = [from, to].iter().all(|&end| graph.nodes[end].task.kind() == KERNEL);
            if graph.nodes[to].after.contains(&from) {
                return Err(INVALID_VALUE);
            }
            match if data.is_null() { [0; 8] } else { list(data, count)[edge] } {
                [0, 0, 0, 0, 0, 0, 0, 0] => {}
                [1 | 2, 0, 1, 0, 0, 0, 0, 0] if kernels => {
                    graph.programmatic_edges.push((from, to))
                }
                _ => return Err(INVALID_VALUE),
            }
            graph.nodes[to].after.push(from);
        }
    }
);
