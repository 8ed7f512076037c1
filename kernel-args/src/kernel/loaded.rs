//! What binding learns of a kernel, apart from its argument type.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::launch::Launch;
use super::reach::{Reach, Typed, Words};
use crate::__private::Type;
use crate::call::Variables;
use crate::call::args::Direction;
use crate::check::footprint::Watch;
use crate::check::limits::{LaunchLimits, MOST_CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS};
use crate::driver::{Config, Context, Function, Relaxed};
use crate::image::{Parameters, Slot, Target};
use crate::memory::Memory;
use crate::ptx::{self, Effects};
use crate::{Error, ErrorKind, Image, Layout, MemorySpace, Param, Result};

/// All that a launch needs to know of a kernel, looked up once.
pub(crate) struct LoadedKernel {
    pub function: Function,
    /// Where the kernel reads each parameter.
    pub offsets: Vec<usize>,
    /// The names of the struct's fields. A builder's arguments have none.
    pub fields: Vec<&'static str>,
    /// The name and the type of each argument, for the log. A builder's first launch gives them.
    pub arguments: OnceLock<Vec<(&'static str, Type)>>,
    /// Where the last parameter ends.
    pub size: usize,
    pub name: String,
    /// Its image has `__device__` variables, or is not at hand.
    pub may_have_variables: bool,
    /// The PTX of the code that runs.
    pub ptx: Option<ptx::Kernel>,
    pub watch: Watch,
    pub(crate) limits: LaunchLimits,
    /// The dynamic shared memory that needs no further opt-in.
    allowed_shared_memory: AtomicUsize,
    /// Its module's, if that has any.
    pub variables: Option<Arc<Variables>>,
    pub reach: Reach,
    pub memory: Arc<Memory>,
}

pub(crate) fn target(context: &Context) -> Target {
    Target { sm: context.limits.sm, driver_version: context.limits.driver_version }
}

impl LoadedKernel {
    pub fn bind(
        memory: &Arc<Memory>,
        function: (Function, Option<&Arc<Variables>>),
        layout: Layout,
        symbol: Option<&str>,
        image: Option<&Image>,
        must_verify: bool,
    ) -> Result<Self> {
        let kernel = Parameters { symbol, image, target: target(memory.context()) };
        let (params, may_assume) = (layout.params(), !must_verify && !layout.is_over_aligned());
        let from_driver = function.0.params(kernel.count())?;
        let offsets = match kernel.place((&layout).into(), from_driver.as_deref()) {
            Err(error) if error.kind() == ErrorKind::Unverifiable && may_assume => {
                params.iter().map(Param::offset).collect()
            }
            placed => placed?,
        };
        Ok(Self {
            fields: params.iter().map(Param::name).collect(),
            arguments: Vec::from_iter(params.iter().map(|it| (it.name(), *it.__type()))).into(),
            size: offsets.last().zip(params.last()).map_or(0, |(at, last)| at + last.size()),
            reach: Reach::new(image.is_some(), params.iter().zip(&offsets).map(Typed::field)),
            offsets,
            ..Self::new(memory, function, kernel, layout.name())?
        })
    }

    /// A kernel for a builder, and its parameters.
    pub fn unbound(
        memory: &Arc<Memory>,
        function: (Function, Option<&Arc<Variables>>),
        symbol: Option<&str>,
        image: Option<&Image>,
    ) -> Result<(Self, Vec<Slot>)> {
        let kernel = Parameters { symbol, image, target: target(memory.context()) };
        let slots = kernel.slots([][..].into(), function.0.params(kernel.count())?.as_deref())?;
        let loaded = Self {
            size: slots.iter().map(|slot| slot.offset() + slot.size()).max().unwrap_or(0),
            reach: Reach::new(image.is_some(), slots.iter().map(Typed::slot)),
            offsets: slots.iter().map(Slot::offset).collect(),
            ..Self::new(memory, function, kernel, "(unnamed)")?
        };
        Ok((loaded, slots))
    }

    /// All but the parameters.
    fn new(
        memory: &Arc<Memory>,
        (function, variables): (Function, Option<&Arc<Variables>>),
        kernel: Parameters<'_>,
        unnamed: &str,
    ) -> Result<Self> {
        let (Parameters { symbol, image, .. }, signature) = (kernel, kernel.chosen());
        let limits = LaunchLimits {
            device: memory.context().limits,
            kernel: function.limits()?,
            required_block: signature
                .and_then(|s| s.required_block())
                .map(|sides| sides.map(|side| side as usize)),
            grid_counts_clusters: signature.is_some_and(|s| s.blocks_are_clusters()),
        };
        Ok(Self {
            name: signature.map_or(symbol.unwrap_or(unnamed).to_owned(), |s| s.name().to_string()),
            may_have_variables: image.is_none_or(|image| {
                image.variables().iter().any(|it| it.space() != MemorySpace::Constant)
            }),
            variables: variables.cloned(),
            ptx: kernel.ptx(),
            reach: Reach::default(),
            watch: Watch::new(),
            memory: memory.clone(),
            fields: Vec::new(),
            arguments: OnceLock::new(),
            size: 0,
            allowed_shared_memory: AtomicUsize::new(limits.kernel.dynamic_shared_memory),
            function,
            offsets: Vec::new(),
            limits,
        })
    }

    /// What its PTX says that it may do. The first call reads that.
    pub fn effects(&self) -> Option<&Effects> {
        self.ptx.as_ref()?.effects()
    }

    /// Where its parameters may hold addresses.
    #[inline]
    pub fn words(&self) -> &Words {
        self.reach.words(|| self.effects())
    }

    /// Whether it may read through the pointer at `offset`, for all that its PTX tells.
    pub fn may_read(&self, offset: usize) -> bool {
        let index = self.index_at(offset);
        self.effects().is_none_or(|it| it.word(index, offset - self.offsets[index]).access.read)
    }

    /// Its module's variables, if it may use them, and how.
    pub fn use_of_variables(&self) -> Option<(&Variables, Direction)> {
        let variables = self.variables.as_deref()?;
        let access = self.effects().map(|effects| effects.variables);
        let writes = self.may_have_variables && access.is_none_or(|it| it.written);
        let direction = if writes { Direction::InOut } else { Direction::In };
        access.is_none_or(|it| it.any()).then_some((variables, direction))
    }

    /// Checks a launch, and readies the kernel for it. `None` if there is nothing to launch.
    ///
    /// The result is built in the caller's `slot`, since copying a value that was just stored field
    /// by field stalls until the driver's last stores to the GPU have drained.
    #[inline(always)]
    pub fn configure<'c>(
        &self,
        launch: &Launch,
        slot: &'c mut MaybeUninit<Config>,
    ) -> Result<Option<&'c Config>> {
        if let Some(config) = self.limits.check_common(launch) {
            return Ok(Some(slot.write(config)));
        }
        Ok(self.configure_uncommon(*launch)?.map(|config| &*slot.write(config)))
    }

    #[inline(never)]
    fn configure_uncommon(&self, launch: Launch) -> Result<Option<Config>> {
        let cluster = launch.cluster.or(self.limits.kernel.required_cluster);
        let blocks = cluster.iter().flatten().fold(1usize, |all, side| all.saturating_mul(*side));
        let is_large = (PORTABLE_CLUSTER_BLOCKS + 1..=MOST_CLUSTER_BLOCKS).contains(&blocks);
        if is_large
            && self.limits.device.is_hopper_or_later()
            && !self.function.allows_large_clusters()?
        {
            let message = format!(
                "the cluster has {blocks} blocks, but the limit is {PORTABLE_CLUSTER_BLOCKS} until \
                 `allow_large_clusters` is called"
            );
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        }
        let Some(config) = self.limits.check(&launch)? else {
            return self.memory.context().enter().map(|_| None);
        };
        self.allow_shared_memory(launch.shared_memory)?;
        if config.attributes.cooperative {
            let threads = config.geometry.block.iter().product::<u32>() as usize;
            let resident = self.resident_blocks(threads, launch.shared_memory)?;
            self.limits.check_resident(&config, resident)?;
        }
        Ok(Some(config))
    }

    fn allow_shared_memory(&self, bytes: usize) -> Result<()> {
        if bytes > self.allowed_shared_memory.load(Ordering::Acquire) {
            self.limits.check_shared_memory(bytes)?;
            // All that the device has, so that this happens once, and no thread lowers another's.
            let most = self.limits.most_shared_memory();
            self.function.allow_shared_memory(&Relaxed::enter()?, most)?;
            self.allowed_shared_memory.store(most, Ordering::Release);
        }
        Ok(())
    }

    pub fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        self.limits.check_threads(threads)?;
        self.allow_shared_memory(shared_memory)?;
        self.function.resident_blocks(threads, shared_memory)
    }

    pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
        self.allow_shared_memory(shared_memory)?;
        match self.limits.required_block {
            Some(sides) => Ok(sides.iter().product()),
            None => self.function.best_block_size(shared_memory),
        }
    }

    /// The position of the argument that holds the byte at `offset`.
    pub fn index_at(&self, offset: usize) -> usize {
        self.offsets.partition_point(|&at| at <= offset) - 1
    }

    /// What a message calls the argument that holds the byte at `offset`.
    #[cold]
    pub fn argument_at(&self, offset: usize) -> String {
        let index = self.index_at(offset);
        match self.fields.get(index) {
            Some(field) => format!("field `{field}`"),
            None => format!("argument {index}"),
        }
    }

    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        error.about(format_args!("kernel `{}`", self.name))
    }
}
