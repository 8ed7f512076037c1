//! A kernel of our own, which brings a launch's small outputs back to the host.
//!
//! On most streams, a copy engine's download that follows a kernel takes 5 µs longer than on the
//! rest, and a slow stream stays slow. A kernel that does the copy has no such delay on any stream.

use super::context::Current;
use super::function::Function;
use super::launch::{Attributes, Config};
use super::memory::HostPtr;
use super::module::LoadedModule;
use super::relaxed::Relaxed;
use super::status;
use super::stream::Stream;
use super::sys::Geometry;
use crate::Result;

const PTX: &str = include_str!("copy_kernel.ptx");
const THREADS: u32 = 16;

pub(crate) struct CopyKernel(Function);

impl CopyKernel {
    /// What one block copies.
    pub const BLOCK_BYTES: usize = 16 * THREADS as usize;

    /// `None` if the driver cannot compile PTX. A copy engine then does the same job.
    pub fn load(current: Current<'_>, relaxed: &Relaxed) -> Result<Option<Self>> {
        let module = LoadedModule::of_ptx(current, relaxed, PTX);
        match module.and_then(|module| module.function(relaxed, "kernel_args_copy")) {
            Err(error) if error.driver_code().is_some_and(status::is_about_ptx) => {
                log::info!("small outputs come back through a copy engine: {error}");
                Ok(None)
            }
            function => function.map(Self).map(Some),
        }
    }

    /// # Safety
    ///
    /// `to` is pinned by the driver. Both ranges are aligned to 16, are whole blocks, and stay
    /// valid, and the host's untouched, until the copy has run.
    pub unsafe fn download(
        &self,
        on: Stream<'_>,
        to: HostPtr,
        from: u64,
        bytes: usize,
    ) -> Result<()> {
        let blocks = (bytes / Self::BLOCK_BYTES) as u32;
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_memory: 0 };
        let config = Config { geometry, attributes: Attributes::default() };
        let params = [to.get().expose_provenance() as u64, from].map(u64::to_ne_bytes);
        // SAFETY: these are the kernel's parameters, and it touches only the two ranges. The GPU
        // finds the driver's pinned memory at the same address as the host.
        unsafe { self.0.launch(on, &config, params.as_flattened(), &[0, 8]) }
    }
}
