//! The calls that tell what the nodes and edges of a graph are.

use crate::device_updates::DEVICE_UPDATABLE;
use crate::graph::{Node, Task, node_handle};
use crate::launch::Call;
use crate::node_params::{Memcpy, Memset};
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::work::Work;

impl Driver {
    /// The parameters stay in the node, so valgrind sees a use after that is destroyed.
    fn kernel_of(&mut self, device: usize, node: Handle) -> Status<Call> {
        let node = self.node(device, node);
        let Task::Work(Work::Kernel(run)) = &node.task else { return Err(INVALID_VALUE) };
        let address =
            |&(offset, _): &(usize, usize)| run.params[offset..].as_ptr().expose_provenance();
        node.pointers = run.kernel.params.iter().map(address).collect();
        let (pointers, extra) = (node.pointers.as_ptr().cast(), std::ptr::null());
        Ok(Call { function: run.function, geometry: run.geometry, pointers, extra })
    }

    fn edges(
        &mut self,
        device: usize,
        graph: Handle,
        ends: [*mut Handle; 2],
        data: *mut [u8; 8],
    ) -> usize {
        let (all, mut count) = (self.graph(device, graph), 0);
        for (to, node) in all.nodes.iter().enumerate() {
            for &from in &node.after {
                let kind = u8::from(all.programmatic_edges.contains(&(from, to)));
                // SAFETY: the caller has asked for the count, and passes null or that much room.
                unsafe {
                    for (list, end) in ends.into_iter().zip([from, to]).filter(|it| !it.0.is_null())
                    {
                        list.add(count).write(node_handle(graph, end));
                    }
                    if !data.is_null() {
                        data.add(count).write([kind, 0, kind, 0, 0, 0, 0, 0]);
                    }
                }
                count += 1;
            }
        }
        count
    }
}

in_context!(
    fn cuGraphGetEdges(
        driver: _,
        device: _,
        graph: Handle,
        from: *mut Handle,
        to: *mut Handle,
        count: &mut usize,
    ) {
        *count = driver.edges(device, graph, [from, to], std::ptr::null_mut());
    }

    fn cuGraphKernelNodeGetParams(driver: _, device: _, node: Handle, call: &mut Call) {
        *call = driver.kernel_of(device, node)?;
    }

    fn cuGraphKernelNodeGetAttribute(
        driver: _,
        device: _,
        node: Handle,
        id: i32,
        value: &mut [u32; 4],
    ) {
        let Node { task, is_updatable, .. } = driver.node(device, node);
        match (task, id) {
            (_, DEVICE_UPDATABLE) if *is_updatable => {
                *value = [1, 0, node as u32, (node >> 32) as u32]
            }
            (Task::Work(Work::Kernel(run)), 4) => value[..3].copy_from_slice(&run.cluster),
            (Task::Work(Work::Kernel(_)), ..=14) => *value = [0; 4],
            _ => return Err(INVALID_VALUE),
        }
    }

    fn cuGraphMemsetNodeGetParams(driver: _, device: _, node: Handle, memset: &mut Memset) {
        let Task::Work(Work::Fill { to, value, bytes }) = driver.node(device, node).task else {
            return Err(INVALID_VALUE);
        };
        *memset = Memset::new(to, value, bytes);
    }

    fn cuGraphMemcpyNodeGetParams(driver: _, device: _, node: Handle, memcpy: &mut Memcpy) {
        let Task::Work(Work::Copy { to, from, bytes, direction }) = driver.node(device, node).task
        else {
            return Err(INVALID_VALUE);
        };
        *memcpy = Memcpy::new(to, from, bytes, direction);
    }
);

#[cfg(feature = "current")]
in_context!(
    fn cuGraphGetEdges_v2(
        driver: _,
        device: _,
        graph: Handle,
        from: *mut Handle,
        to: *mut Handle,
        data: *mut [u8; 8],
        count: &mut usize,
    ) {
        *count = driver.edges(device, graph, [from, to], data);
    }

    // It names the function by its `CUkernel` alone, which here has the same handle.
    fn cuGraphKernelNodeGetParams_v2(driver: _, device: _, node: Handle, call: &mut CallV2) {
        let v1 = driver.kernel_of(device, node)?;
        *call = CallV2 { kernel: v1.function, context: 0, v1: Call { function: 0, ..v1 } };
    }

    fn cuKernelGetFunction(driver: _, device: _, function: &mut Handle, kernel: Handle) {
        driver.function(device, kernel);
        *function = kernel;
    }
);

#[cfg(feature = "current")]
#[repr(C)]
struct CallV2 {
    v1: Call,
    kernel: Handle,
    context: Handle,
}
