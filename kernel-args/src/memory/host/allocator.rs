//! Hands out host memory according to its traits, and keeps dropped pinned blocks for reuse.

use std::alloc::Layout;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::allocation::HostAllocation;
use crate::driver::deferred::{self, PINNED_RELEASES, RELEASES};
use crate::driver::{Context, LastDrop, Relaxed, lock};
use crate::memory::byte_counter::{ByteCounter, Share};
use crate::{Error, ErrorKind, Result};

/// Pinning takes a millisecond at least, so this much is kept after its buffers are dropped.
const MOST_CACHED_BYTES: usize = 64 << 20;
const MOST_CACHED_BLOCKS: usize = 256;

/// A source of [`PinnedBuffer`](crate::PinnedBuffer)s. Clones share one pool.
///
/// ```no_run
/// # fn f(runtime: &kernel_args::Runtime) -> kernel_args::Result<()> {
/// let allocator = runtime.host_allocator();
/// let input = allocator.copy_of(&[1.0f32, 2.0, 3.0])?;
/// let output = allocator.zeros::<f32>(input.len())?;
/// # Ok(())
/// # }
/// ```
///
/// Each runtime has a [default one](crate::Runtime::host_allocator), and
/// [`builder`](Self::builder) makes one with other settings.
#[derive(Clone)]
pub struct HostAllocator(Arc<Shared>);

/// What a [`HostAllocator`] does when its pool size or the host's memory does not suffice.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Fallback {
    /// Use ordinary memory, and log a warning.
    #[default]
    Ordinary,
    /// Return an error of the kind [`ErrorKind::OutOfMemory`].
    Error,
    /// Print the error and abort the process.
    Abort,
    /// Ask another allocator, and log a warning. The larger alignment holds.
    Allocator(HostAllocator),
}

/// The settings of a [`HostAllocator`], which OpenMP calls its traits: whether it pins its memory,
/// how much it hands out, and what it does past that.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime) -> Result<()> {
/// let settings = HostAllocator::builder().pool_size(256 << 20).fallback(Fallback::Error);
/// let samples = settings.build(runtime)?.zeros::<f32>(1 << 20)?;
/// # Ok(())
/// # }
/// ```
///
/// It also parses from text such as `pinned=true,pool_size=256M,fallback=error`.
#[derive(Clone, Debug)]
#[must_use]
pub struct HostAllocatorBuilder {
    pub(crate) pinned: bool,
    pub(crate) write_combined: bool,
    pub(crate) alignment: usize,
    pub(crate) pool_size: usize,
    pub(crate) fallback: Fallback,
}

struct Shared {
    context: Arc<Context>,
    traits: HostAllocatorBuilder,
    used: ByteCounter,
    /// Oldest first.
    cached: Mutex<Vec<HostAllocation>>,
    _last_drop: Arc<LastDrop>,
}

/// Counts a block against the pool of the allocator that made it.
pub(crate) struct Claim {
    allocator: HostAllocator,
    _share: Share,
}

impl Claim {
    /// Ends the claim, and offers the block for reuse. Makes no driver call.
    pub fn release(self, block: HostAllocation) {
        let allocator = self.allocator.clone();
        drop(self);
        if block.is_pinned() && block.capacity <= MOST_CACHED_BYTES {
            lock(&allocator.0.cached).push(block);
            allocator.evict();
        }
    }
}

impl HostAllocator {
    /// The default traits, to change before building an allocator.
    pub fn builder() -> HostAllocatorBuilder {
        HostAllocatorBuilder::default()
    }

    pub(crate) fn new(context: &Arc<Context>, traits: HostAllocatorBuilder) -> Result<Self> {
        let (context, traits) = (context.clone(), traits.validate()?);
        Ok(Self(Arc::new(Shared {
            _last_drop: LastDrop::of(context.id()),
            context,
            traits,
            used: ByteCounter::default(),
            cached: Mutex::default(),
        })))
    }

    /// The bytes in live buffers from this allocator's own pool, which is what `pool_size` limits.
    pub fn used(&self) -> usize {
        self.0.used.get()
    }

    /// Frees the blocks that are kept for reuse, after any copies in flight on them.
    pub fn trim(&self) {
        lock(&self.0.cached).clear();
        deferred::release_all(Some(self.0.context.id()));
    }

    /// Frees the pinned memory whose copies have finished, in a call that is about to pin.
    pub(super) fn free_dropped(&self) {
        for queue in [&RELEASES, &PINNED_RELEASES] {
            queue.pass(Some(self.0.context.id()), None);
        }
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn alignment(&self) -> usize {
        self.0.traits.alignment
    }

    /// At least one byte. A block of the fallback's ordinary memory has no claim.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        align: usize,
    ) -> Result<(HostAllocation, Option<Claim>)> {
        let align = align.max(self.alignment());
        let layout = Layout::from_size_align(bytes, align).map_err(|_| {
            Error::new(
                ErrorKind::InvalidValue,
                format!("{bytes} bytes aligned to {align} exceed the address space"),
            )
        })?;
        let error = match self.allocate_own(layout) {
            Ok((block, claim)) => return Ok((block, Some(claim))),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => error,
            Err(error) => return Err(error),
        };
        match &self.0.traits.fallback {
            Fallback::Ordinary => {
                log::warn!("using ordinary host memory: {error}");
                Ok((HostAllocation::ordinary(self.context(), layout)?, None))
            }
            Fallback::Allocator(other) => {
                log::warn!("using the fallback allocator: {error}");
                other.allocate(bytes, align)
            }
            Fallback::Error => Err(error),
            Fallback::Abort => {
                eprintln!("kernel-args: {error}");
                std::process::abort()
            }
        }
    }

    fn allocate_own(&self, layout: Layout) -> Result<(HostAllocation, Claim)> {
        let (Shared { context, traits, used, .. }, bytes) = (&*self.0, layout.size());
        context.enter()?;
        let share = used.add(bytes, traits.pool_size).map_err(|used| {
            let message = format!(
                "{bytes} bytes do not fit a `pool_size` of {} with {used} in use",
                traits.pool_size
            );
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        let claim = Claim { allocator: self.clone(), _share: share };
        if !traits.pinned {
            return Ok((HostAllocation::ordinary(context, layout)?, claim));
        }
        let relaxed = &Relaxed::enter()?;
        if let Some(block) = self.reuse(relaxed, layout) {
            return Ok((block, claim));
        }
        self.evict();
        self.free_dropped();
        let pin =
            || HostAllocation::pinned(context.enter()?, relaxed, layout, traits.write_combined);
        let block = pin().or_else(|error| match error.kind() {
            ErrorKind::OutOfMemory => {
                self.trim();
                pin().map_err(|error| error.about(format_args!("cannot pin {bytes} bytes")))
            }
            _ => Err(error),
        })?;
        log::debug!("pinned {bytes} bytes of host memory");
        Ok((block, claim))
    }

    /// A cached block that is large enough and wastes an eighth at most.
    fn reuse(&self, relaxed: &Relaxed, layout: Layout) -> Option<HostAllocation> {
        let sizes = layout.size()..=layout.size() + layout.size() / 8;
        let suits = |block: &mut HostAllocation| {
            sizes.contains(&block.capacity)
                && block.start.get().addr().is_multiple_of(layout.align())
        };
        // Out of the lock, which a drop in a host callback may want, to ask the driver about them.
        let mut blocks: Vec<_> = lock(&self.0.cached).extract_if(.., suits).collect();
        let found = blocks
            .iter()
            .position(|block| block.copies.are_done(relaxed))
            .map(|index| blocks.remove(index));
        lock(&self.0.cached).append(&mut blocks);
        found
    }

    /// Drops the oldest blocks until the rest fit the cache, and the pool beside the live buffers.
    fn evict(&self) {
        let room = MOST_CACHED_BYTES.min(self.0.traits.pool_size - self.used());
        let mut cached = lock(&self.0.cached);
        let mut bytes = 0;
        let fits = |block: &&HostAllocation| {
            bytes += block.capacity;
            bytes <= room
        };
        let excess =
            cached.len() - cached.iter().rev().take(MOST_CACHED_BLOCKS).take_while(fits).count();
        cached.drain(..excess);
    }
}

impl fmt::Debug for HostAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostAllocator")
            .field("traits", &self.0.traits)
            .field("used", &self.used())
            .finish()
    }
}
