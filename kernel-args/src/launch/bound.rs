//! What binding learns of a kernel, apart from its argument type.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Launch;
use super::geometry::{Plan, Rules};
use crate::driver::{Device, Function, Relaxed};
use crate::image::{Target, place};
use crate::memory::Memory;
use crate::{Error, ErrorKind, Image, Layout, Param, Result};

/// All that a launch needs to know of a kernel, looked up once.
pub(super) struct Bound {
    pub memory: Arc<Memory>,
    pub function: Function,
    pub layout: Layout,
    /// Where the kernel reads each parameter.
    pub offsets: Vec<usize>,
    /// The size of the parameters, if their offsets are not those of `layout`.
    pub moved_size: Option<usize>,
    pub name: String,
    pub rules: Rules,
    /// The dynamic shared memory that needs no further opt-in.
    allowed_shared_memory: AtomicUsize,
}

pub(super) fn target(device: &Device) -> Target {
    Target { sm: device.limits.sm, driver_version: device.limits.driver_version }
}

impl Bound {
    /// The context is current, and the thread is relaxed.
    pub fn new(
        memory: &Arc<Memory>,
        function: Function,
        layout: Layout,
        symbol: Option<&str>,
        image: Option<&Image>,
        must_verify: bool,
    ) -> Result<Self> {
        let target = target(memory.device());
        let c_offsets: Vec<_> = layout.params().iter().map(Param::offset).collect();
        let offsets = match place(&layout, symbol, image, function.params()?.as_deref(), target) {
            Err(error)
                if error.kind() == ErrorKind::Unverifiable
                    && !must_verify
                    && !layout.is_over_aligned() =>
            {
                c_offsets.clone()
            }
            placed => placed?,
        };
        let end =
            offsets.last().zip(layout.params().last()).map(|(offset, param)| offset + param.size());
        let signature =
            image.zip(symbol).and_then(|(image, symbol)| image.signature_for(symbol, target));
        let rules = Rules {
            device: memory.device().limits,
            kernel: function.limits()?,
            required_block: signature
                .and_then(|s| s.required_block())
                .map(|sides| sides.map(|side| side as usize)),
            grid_counts_clusters: signature.is_some_and(|s| s.blocks_are_clusters()),
        };
        Ok(Self {
            name: signature
                .map_or(symbol.unwrap_or(layout.name()).to_owned(), |s| s.name().to_string()),
            memory: memory.clone(),
            moved_size: end.filter(|_| offsets != c_offsets),
            allowed_shared_memory: AtomicUsize::new(rules.kernel.dynamic_shared_memory),
            function,
            layout,
            offsets,
            rules,
        })
    }

    /// Checks a launch, and readies the kernel for it. `None` if there is nothing to launch.
    #[inline(never)]
    pub fn plan(&self, launch: Launch) -> Result<Option<Plan>> {
        let Some(plan) = self.rules.plan(&launch)? else {
            return self.memory.device().enter().map(|()| None);
        };
        if launch.shared_memory > self.allowed_shared_memory.load(Ordering::Acquire) {
            self.allow_shared_memory(launch.shared_memory)?;
        }
        if plan.attributes.cooperative {
            let threads = plan.geometry.block.iter().product::<u32>() as usize;
            self.rules
                .check_resident(&plan, self.resident_blocks(threads, launch.shared_memory)?)?;
        }
        Ok(Some(plan))
    }

    #[cold]
    fn allow_shared_memory(&self, bytes: usize) -> Result<()> {
        self.rules.check_shared_memory(bytes)?;
        self.memory.device().enter()?;
        if bytes > self.allowed_shared_memory.load(Ordering::Acquire) {
            // All that the device has, so that this happens once, and no thread lowers another's.
            let (most, _relaxed) = (self.rules.most_shared_memory(), Relaxed::enter()?);
            self.function.allow_shared_memory(most)?;
            self.allowed_shared_memory.store(most, Ordering::Release);
        }
        Ok(())
    }

    pub fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        self.rules.check_threads(threads)?;
        self.allow_shared_memory(shared_memory)?;
        self.function.resident_blocks(threads, shared_memory)
    }

    pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
        self.allow_shared_memory(shared_memory)?;
        match self.rules.required_block {
            Some(sides) => Ok(sides.iter().product()),
            None => self.function.best_block_size(shared_memory),
        }
    }

    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        error.about(format_args!("kernel `{}`", self.name))
    }
}
