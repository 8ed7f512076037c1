//! A kernel that is bound to its argument struct.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::CudaStream;

use super::call::{self, Queue};
use super::geometry::{Plan, Rules};
use super::{Launch, Pending, direct};
use crate::driver::{Device, Function, Relaxed};
use crate::image::{Target, place};
use crate::memory::Memory;
use crate::{Error, ErrorKind, Image, KernelArgs, Layout, Param, Result};

/// A kernel whose parameters are known to match the struct `A`.
///
/// `A` has `'static` lifetimes here, and a launch takes the struct with any. Clones are cheap, and
/// can be stored and shared between threads.
pub struct Kernel<A> {
    bound: Arc<Bound>,
    _args: PhantomData<fn(A)>,
}

/// All that a launch needs to know of a kernel, looked up once.
pub(super) struct Bound {
    pub memory: Arc<Memory>,
    pub function: Function,
    pub layout: Layout,
    /// Where the kernel reads each parameter.
    pub offsets: Vec<usize>,
    /// The size of the parameters, if their offsets are not those of `layout`.
    pub moved_size: Option<usize>,
    name: String,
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

    fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        self.rules.check_threads(threads)?;
        self.allow_shared_memory(shared_memory)?;
        self.function.resident_blocks(threads, shared_memory)
    }

    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        error.about(format_args!("kernel `{}`", self.name))
    }
}

impl<A> Kernel<A> {
    pub(super) fn new(bound: Bound) -> Self {
        Self { bound: Arc::new(bound), _args: PhantomData }
    }

    /// The kernel's name, demangled if the image was at hand.
    pub fn name(&self) -> &str {
        &self.bound.name
    }

    /// The block size that fills the GPU best, given the bytes of dynamic shared memory per block.
    ///
    /// # Errors
    ///
    /// If that is more shared memory than the kernel can have, or the driver fails.
    pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
        let Bound { function, rules, .. } = &*self.bound;
        let required = rules.required_block.map(|sides| Ok(sides.iter().product()));
        let best = || required.unwrap_or_else(|| function.best_block_size(shared_memory));
        self.bound
            .allow_shared_memory(shared_memory)
            .and_then(|()| best())
            .map_err(|error| self.bound.blame(error))
    }

    /// How many blocks of this size can run at once, which is the limit of a cooperative launch.
    ///
    /// # Errors
    ///
    /// If the block or its dynamic shared memory is too large for the kernel, or the driver fails.
    pub fn resident_blocks(&self, block_size: usize, shared_memory: usize) -> Result<usize> {
        self.bound
            .resident_blocks(block_size, shared_memory)
            .map_err(|error| self.bound.blame(error))
    }

    /// Queues the kernel on a stream, or adds it to the [run of a sequence](crate::Run).
    ///
    /// Host inputs are copied before this returns. It waits for the kernel only if an argument is a
    /// host output, which is then filled. A grid with no blocks does nothing and touches no argument.
    ///
    /// # Errors
    ///
    /// If the geometry is outside a limit, the stream or a buffer is of another context, a host
    /// argument meets a capture, memory runs out, a kernel has faulted, or the driver fails. Host
    /// outputs may then be partly written.
    ///
    /// # Safety
    ///
    /// The number, sizes and offsets of the parameters are checked, their types as far as the image
    /// tells them, and the geometry. Buffers are kept alive and ordered. What the kernel does is not
    /// checked. It must:
    ///
    /// - take each parameter to mean what the field does, and have those parameters at all if it was
    ///   bound unchecked;
    /// - stay within each buffer, not write through an [`In`](crate::In), and keep no address for
    ///   later;
    /// - write every element of an [`Out`](crate::Out) on the host, and only valid values anywhere;
    /// - find each [`DeviceAddr`](crate::DeviceAddr) valid, and free of conflicting uses;
    /// - keep the rule of [`Launch::programmatic_dependency`], if that is set.
    ///
    /// cudarc's slices are only as safe as its event tracking: it remembers one reader, and nothing
    /// at all if it is turned off.
    ///
    /// Under a stream capture, this must hold at each replay, and the replay must be ordered against
    /// other uses of its buffers. cudarc's slices must then outlive the replays. In a run, no other
    /// thread may use the buffers until the run has flushed.
    #[inline(always)]
    pub unsafe fn launch<B>(
        &self,
        queue: &impl Queue,
        launch: impl Into<Launch>,
        mut args: B,
    ) -> Result<()>
    where
        B: KernelArgs<Static = A>,
    {
        // SAFETY: as the caller promises.
        call::pack(&self.bound, launch.into(), &mut args, |call| unsafe { queue.submit(call) })
            .map(drop)
    }

    /// [`launch`](Self::launch) that never waits for the kernel. Host outputs are filled when the
    /// result is waited for or awaited.
    ///
    /// # Errors
    ///
    /// As for `launch`, or if the stream is capturing.
    ///
    /// # Safety
    ///
    /// As for `launch`. Dropping or forgetting the result is safe.
    pub unsafe fn launch_async<'a, B>(
        &self,
        stream: &Arc<CudaStream>,
        launch: impl Into<Launch>,
        mut args: B,
    ) -> Result<Pending<'a>>
    where
        B: KernelArgs<Static = A> + 'a,
    {
        // SAFETY: as the caller promises, and the result keeps the borrows of the arguments.
        let queued = call::pack(&self.bound, launch.into(), &mut args, |call| unsafe {
            direct::submit_async(call, stream)
        });
        queued.map(Pending::new)
    }
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self { bound: self.bound.clone(), _args: PhantomData }
    }
}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name())
            .field("args", &self.bound.layout.name())
            .finish()
    }
}
