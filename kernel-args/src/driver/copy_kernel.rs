//! A kernel of our own, for small copies where the driver's are slow.
//!
//! On most streams, a copy engine's download that follows a kernel takes 5 µs longer than on the
//! rest, and a slow stream stays slow. A kernel that does the copy has no such delay on any stream.
//! In a graph, a memcpy node takes three times as long to update as a kernel's.

use std::sync::Arc;

use super::context::Current;
use super::function::Function;
use super::launch::{Attributes, Config};
use super::memory::HostPtr;
use super::module::LoadedModule;
use super::relaxed::Relaxed;
use super::stream::Stream;
use super::sys::{Geometry, KernelNodeParams};
use crate::Result;

const PTX: &str = include_str!("copy_kernel.ptx");
const THREADS: u32 = 128;

pub(crate) struct CopyKernel(Function);

impl CopyKernel {
    /// `None` if the driver cannot compile PTX. A copy engine then does the same job.
    pub fn load(current: Current<'_>, relaxed: &Relaxed) -> Result<Option<Arc<Self>>> {
        let function = LoadedModule::optional_kernel(current, relaxed, PTX, "kernel_args_copy")?;
        Ok(function.map(|function| Arc::new(Self(function))))
    }

    /// # Safety
    ///
    /// `to` is pinned by the driver. Both ranges stay valid, and the host's untouched, until the
    /// copy has run.
    pub unsafe fn download(
        &self,
        on: Stream<'_>,
        to: HostPtr,
        from: u64,
        bytes: usize,
    ) -> Result<()> {
        let (geometry, params) = launch(to.get().expose_provenance() as u64, from, bytes);
        let config = Config { geometry, attributes: Attributes::default() };
        // SAFETY: these are the kernel's parameters, and it touches only the two ranges. The GPU
        // finds the driver's pinned memory at the same address as the host.
        unsafe { self.0.launch(on, &config, params.as_flattened(), &[]) }
    }

    pub(super) fn with_node<R>(
        &self,
        to: u64,
        from: u64,
        bytes: usize,
        queue: impl FnOnce(&KernelNodeParams) -> R,
    ) -> R {
        let (geometry, params) = launch(to, from, bytes);
        self.0.with_node(geometry, params.as_flattened(), queue)
    }
}

pub(super) fn launch(to: u64, from: u64, bytes: usize) -> (Geometry, [[u8; 8]; 3]) {
    let blocks = bytes.div_ceil(16 * THREADS as usize) as u32;
    let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_memory: 0 };
    (geometry, [to, from, bytes as u64].map(u64::to_ne_bytes))
}
