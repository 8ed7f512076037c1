//! The library's kernel that updates the other nodes of its graph.
//!
//! Its updates last for one launch only, since the driver may upload a graph again at any time.

use std::ffi::CStr;

use crate::graph::{Graph, Task, index_in};
use crate::state::Handle;
use crate::work::Work;

pub const UPDATE_KERNEL: &CStr = c"kernel_args_update";
/// The `CUlaunchAttributeID`.
pub const DEVICE_UPDATABLE: i32 = 13;

impl Graph {
    /// Makes the updates of the node at `index`, if that is this kernel, in a copy of the graph
    /// `source` that is about to run.
    pub fn update_from(&mut self, index: usize, source: Handle) {
        let batch = match &self.nodes[index].task {
            Task::Work(Work::Kernel(run)) if run.kernel.name == UPDATE_KERNEL => run.clone(),
            _ => return,
        };
        for update in batch.params.chunks(48).take(batch.threads) {
            let word = |at: usize| u32::from_le_bytes(*update[at..].first_chunk().unwrap());
            let node @ 1.. = usize::from_le_bytes(*update.first_chunk().unwrap()) else { continue };
            let node = &mut self.nodes[index_in(source, node)];
            let (true, Task::Work(work)) = (node.is_updatable, &mut node.task) else {
                panic!("the device updates a node that does not allow that");
            };
            let (offset, size) = (word(8) as usize, word(12) as usize);
            match work {
                Work::Kernel(run) if size == 0 => {
                    run.geometry.grid = [16, 20, 24].map(word);
                    run.threads = run.geometry.threads();
                }
                Work::Kernel(run) => {
                    run.params[offset..][..size].copy_from_slice(&update[16..][..size])
                }
                // It stands for the copy kernel, whose grid follows from its parameters.
                Work::Copy { .. } if size == 0 => {}
                Work::Copy { to, from, bytes, .. } => {
                    assert_eq!((offset, size), (0, 24));
                    let wide = |at| word(at) as usize | (word(at + 4) as usize) << 32;
                    [*to, *from, *bytes] = [16, 24, 32].map(wide);
                }
                _ => unreachable!("only kernels are updatable"),
            }
        }
    }
}
