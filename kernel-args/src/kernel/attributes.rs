//! A kernel's attributes and occupancy. The settings belong to the kernel, so its handles share them.

use super::bound::Kernel;
use super::builder::Function;
use crate::driver::{KernelAttributes, Relaxed};
use crate::{Error, ErrorKind, Result};

macro_rules! methods {
    () => {
        /// The block size that fills the GPU best, given the bytes of dynamic shared memory per block.
        ///
        /// # Errors
        ///
        /// If that is more shared memory than the kernel can have, or the driver fails.
        pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
            self.loaded().best_block_size(shared_memory).map_err(|error| self.loaded().blame(error))
        }

        /// How many blocks of this size can run at once, which is the limit of a cooperative launch.
        ///
        /// # Errors
        ///
        /// If the block or its dynamic shared memory is too large for the kernel, or the driver fails.
        pub fn resident_blocks(&self, block_size: usize, shared_memory: usize) -> Result<usize> {
            self.loaded()
                .resident_blocks(block_size, shared_memory)
                .map_err(|error| self.loaded().blame(error))
        }

        /// The registers and the memory that the kernel uses, and its settings.
        ///
        /// # Errors
        ///
        /// If the driver fails.
        pub fn attributes(&self) -> Result<KernelAttributes> {
            self.loaded().function.attributes().map_err(|error| self.loaded().blame(error))
        }

        /// Asks for this percentage of the most shared memory that a multiprocessor can have. The rest
        /// is L1 cache. The driver takes it as a hint, and with `None` chooses by itself.
        ///
        /// # Errors
        ///
        /// If it is above 100, or the driver fails.
        pub fn set_carveout(&self, percent: Option<u8>) -> Result<()> {
            let set = match percent {
                Some(percent @ 101..) => {
                    let message =
                        format!("the carve-out is {percent} percent, but must be from 0 to 100");
                    Err(Error::new(ErrorKind::InvalidValue, message))
                }
                _ => self.loaded().function.set_carveout(&Relaxed::enter()?, percent),
            };
            set.map_err(|error| self.loaded().blame(error))
        }

        /// Turns off the check of each launch against the kernel's PTX, for a kernel that leaves a
        /// view on purpose, such as to read into padding. It holds for this handle, its clones, and
        /// those that the same look-up in its module gives again.
        pub fn skip_footprint_check(&self) {
            self.loaded().watch.turn_off();
        }

        /// Allows clusters of up to 16 blocks. Not every GPU, or part of one, can run more than 8.
        ///
        /// # Errors
        ///
        /// If the device has no clusters, or the driver fails.
        pub fn allow_large_clusters(&self) -> Result<()> {
            let allowed = self.loaded().function.allow_large_clusters(&Relaxed::enter()?);
            allowed.map_err(|error| self.loaded().blame(error))
        }
    };
}

impl<A> Kernel<A> {
    methods!();
}

impl Function {
    methods!();
}
