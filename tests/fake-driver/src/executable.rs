//! Executable graphs: their updates, and the order in which their nodes run.

use std::collections::BinaryHeap;

use crate::graph::{Graph, Task, index_in};
use crate::kernels::Run;
use crate::launch::Call;
use crate::node_params::{Memcpy, Memset};
use crate::report::{CAPTURE_UNSUPPORTED, GraphShape, NOT_SUPPORTED};
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::work::Work;

impl Graph {
    /// Of the nodes that are ready, the latest runs first. So a missing edge turns two nodes round.
    fn order(&self) -> Vec<usize> {
        let mut waits: Vec<_> = self.nodes.iter().map(|node| node.after.len()).collect();
        let mut dependents = vec![Vec::new(); waits.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.after.iter().for_each(|&earlier| dependents[earlier].push(index));
        }
        let mut ready: BinaryHeap<_> = (0..waits.len()).filter(|&node| waits[node] == 0).collect();
        let mut order = Vec::new();
        while let Some(node) = ready.pop() {
            order.push(node);
            for &dependent in &dependents[node] {
                waits[dependent] -= 1;
                ready.extend((waits[dependent] == 0).then_some(dependent));
            }
        }
        assert_eq!(order.len(), waits.len(), "a graph with a cycle");
        order
    }

    /// Appends the work of one launch.
    fn flatten(mut self, all: &mut Vec<Work>) {
        for node in self.order() {
            self.update_from(node, self.source.unwrap_or_default());
            match &self.nodes[node].task {
                _ if !self.nodes[node].is_enabled => {}
                Task::Work(work) => all.push(work.clone()),
                Task::Child(child) => child.clone().flatten(all),
            }
        }
        all.push(Work::Release(self.objects));
    }

    fn shape(&self) -> GraphShape {
        let mut depths = vec![0; self.nodes.len()];
        for node in self.order() {
            let earlier = self.nodes[node].after.iter().map(|&earlier| depths[earlier]);
            depths[node] = 1 + earlier.max().unwrap_or(0);
        }
        GraphShape {
            nodes: self.nodes.len(),
            depth: depths.into_iter().max().unwrap_or(0),
            programmatic_edges: self.programmatic_edges.len(),
        }
    }
}

impl Task {
    /// Takes the parameters of `new`, if only those differ. A child keeps its user objects.
    fn update(&mut self, new: Self) -> Status {
        match (self, new) {
            (old, new) if old.kind() != new.kind() => return Err(INVALID_VALUE),
            (
                Self::Work(Work::Copy { direction: old, .. }),
                Self::Work(Work::Copy { direction, .. }),
            ) if *old != direction => return Err(INVALID_VALUE),
            (Self::Child(old), Self::Child(new)) => {
                if !old.nodes.iter().map(|n| &n.after).eq(new.nodes.iter().map(|n| &n.after)) {
                    return Err(INVALID_VALUE);
                }
                let mut updated = old.nodes.clone();
                for (old, new) in updated.iter_mut().zip(new.nodes) {
                    old.task.update(new.task)?;
                }
                old.nodes = updated;
            }
            (Self::Work(Work::Kernel(old)), Self::Work(Work::Kernel(new))) => {
                *old = Run { cluster: old.cluster, ..new }
            }
            (old, new) => *old = new,
        }
        Ok(())
    }
}

impl Driver {
    fn executable(&mut self, device: usize, executable: Handle) -> (&mut Graph, Handle) {
        let graph = self.graphs.get(device, executable);
        let source = graph.source.expect("a graph in place of an executable graph");
        (graph, source)
    }

    fn update(&mut self, device: usize, executable: Handle, node: Handle, new: Task) -> Status {
        // The node must still be in its source graph.
        let source = self.executable(device, executable).1;
        self.graph(device, source);
        let graph = self.executable(device, executable).0;
        let node = &mut graph.nodes[index_in(source, node)];
        graph.needs_upload |= node.is_updatable;
        node.task.update(new)
    }
}

in_context!(
    fn cuGraphInstantiateWithFlags(
        driver: _,
        device: _,
        executable: &mut Handle,
        graph: Handle,
        _flags: u64,
    ) {
        let mut copy = Graph { source: Some(graph), ..driver.graph(device, graph).clone() };
        copy.needs_upload = copy.nodes.iter().any(|node| node.is_updatable);
        let mut others = driver.graphs.0.values();
        if copy.allocates() && others.any(|(_, other)| other.source == copy.source) {
            return Err(NOT_SUPPORTED);
        }
        *executable = driver.graphs.add(device, copy);
    }

    fn cuGraphExecDestroy(driver: _, device: _, executable: Handle) {
        driver.executable(device, executable);
        driver.graphs.remove(device, executable);
    }

    fn cuGraphExecKernelNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        call: &Call,
    ) {
        let work = driver.prepare(device, call)?;
        driver.update(device, executable, node, Task::Work(work))?;
    }

    fn cuGraphExecMemsetNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        memset: &Memset,
        _context: Handle,
    ) {
        driver.update(device, executable, node, Task::Work(memset.work(driver)?))?;
    }

    fn cuGraphExecMemcpyNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        memcpy: &Memcpy,
        _context: Handle,
    ) {
        driver.update(device, executable, node, Task::Work(memcpy.work(driver)?))?;
    }

    fn cuGraphExecChildGraphNodeSetParams(
        driver: _,
        device: _,
        executable: Handle,
        node: Handle,
        child: Handle,
    ) {
        let child = driver.copy_of(device, child)?;
        driver.update(device, executable, node, Task::Child(child))?;
    }

    fn cuGraphUpload(driver: _, device: _, executable: Handle, stream: Handle) {
        driver.use_stream(device, stream)?;
        driver.executable(device, executable).0.needs_upload = false;
    }

    fn cuGraphLaunch(driver: _, device: _, executable: Handle, stream: Handle) {
        let queue = driver.use_stream(device, stream)?;
        driver.refuse_captured(queue, CAPTURE_UNSUPPORTED)?;
        let (graph, mut all) = (&*driver.executable(device, executable).0, Vec::new());
        assert!(!graph.needs_upload, "a graph with updatable nodes was not uploaded");
        graph.clone().flatten(&mut all);
        driver.last_graph = graph.shape();
        for work in all {
            if let Work::Kernel(run) = &work {
                driver.function(device, run.function);
            }
            driver.check_ranges(&work);
            driver.enqueue(queue, work);
        }
    }
);

#[cfg(feature = "current")]
in_context!(
    fn cuGraphNodeSetEnabled(driver: _, device: _, executable: Handle, node: Handle, on: u32) {
        let (graph, source) = driver.executable(device, executable);
        graph.nodes[index_in(source, node)].is_enabled = on != 0;
    }
);
