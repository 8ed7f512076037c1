//! Packs arguments as they arrive, and launches them.

use std::arch::asm;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, ptr};

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use super::arg_type::{self, ArgType};
use super::checked::CheckedKernel;
use super::list::{Contents, List};
use crate::call::args::{Direction, MapSource, Source, ViewLayout};
use crate::call::scope::{self, Why};
use crate::call::{Call, Callee, Pointer, route};
use crate::check::footprint;
use crate::{Error, Launch, Result};

/// The arguments of one launch of a [`Function`](crate::Function), collected one by one. It is used
/// like cudarc's `LaunchArgs`, and checks them against the kernel.
///
/// ```no_run
/// use kernel_args::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
/// # use std::sync::Arc;
///
/// # fn scale(module: &kernel_args::Module, stream: &Arc<CudaStream>, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> kernel_args::Result<()> {
/// // extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
/// let (saxpy, n) = (module.function("saxpy")?, x.len() as i32);
/// let mut builder = saxpy.builder(stream);
/// builder.arg(&n).arg(&2f32).arg(x).arg(y);
/// // SAFETY: the kernel touches the first `n` elements of `x` and `y`.
/// unsafe { builder.launch(LaunchConfig::for_num_elems(n as u32)) }
/// # }
/// ```
pub struct LaunchBuilder<'a> {
    kernel: &'a CheckedKernel,
    stream: &'a Arc<CudaStream>,
    /// Its sources are borrowed for `'a`.
    list: List,
    /// A scope on any stream may hold such a slice, and have steps that read it.
    pub(super) writes_shared_slice: bool,
    /// The first argument that was an error in place of a view.
    failure: Option<&'a Error>,
}

impl<'a> LaunchBuilder<'a> {
    #[inline]
    pub(super) fn new(kernel: &'a CheckedKernel, stream: &'a Arc<CudaStream>) -> Self {
        let list = List::new(kernel.loaded.size);
        Self { kernel, stream, list, writes_shared_slice: false, failure: None }
    }

    /// Checks the arguments, and queues the kernel as [`Kernel::launch`](crate::Kernel::launch)
    /// does. The builder can be launched again.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`](crate::ErrorKind::Mismatch) if the arguments do not match the
    /// kernel, unless the runtime [only logs that](crate::RuntimeBuilder::log_mismatches).
    /// The error of a view that could not be made. Otherwise as for `Kernel::launch`.
    ///
    /// # Safety
    ///
    /// As for `Kernel::launch`, and:
    ///
    /// - an integer that stands for a pointer is valid as a `DeviceAddr` must be;
    /// - no other thread uses a buffer during this call if the kernel writes it, and the kernel
    ///   does not write through a parameter that it declares `const`;
    /// - where mismatches are only logged, the kernel is sound on the bytes that it gets.
    #[inline]
    #[track_caller]
    pub unsafe fn launch(&mut self, launch: impl Into<Launch>) -> Result<()> {
        if let Some(error) = self.failure {
            return Err(self.kernel.loaded.blame(error.clone()));
        }
        self.kernel.check(&self.list, Location::caller())?;
        // SAFETY: the list is checked, and the rest is this function's own contract.
        unsafe { self.submit(&launch.into()) }.map_err(|error| self.kernel.loaded.blame(error))
    }

    /// [`launch`](Self::launch) with [`Launch::cooperative`].
    ///
    /// # Errors
    ///
    /// As for `launch`.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    #[track_caller]
    pub unsafe fn launch_cooperative(&mut self, launch: impl Into<Launch>) -> Result<()> {
        // SAFETY: it needs what this function does.
        unsafe { self.launch(launch.into().cooperative()) }
    }

    /// # Safety
    ///
    /// The list has passed the check, and the launch keeps to the safety section of `launch`.
    #[track_caller]
    unsafe fn submit(&mut self, launch: &Launch) -> Result<()> {
        let kernel = &self.kernel.loaded;
        let mut slot = MaybeUninit::uninit();
        let Some(config) = kernel.configure(launch, &mut slot)? else { return Ok(()) };
        if self.writes_shared_slice && scope::is_any_open() {
            scope::flush_all(Why::here("it may write one of cudarc's slices through a `&`"))?;
        }
        // An argument past the last parameter has no offset, and is left out.
        let Contents { params, sources, maps, .. } = &mut *self.list;
        let mut pointers = SmallVec::<[Pointer<'_>; 32]>::new();
        for (index, source) in sources {
            if let Some(&at) = kernel.offsets.get(*index) {
                pointers.push(Pointer::new(at, source));
            }
        }
        for (index, map) in maps {
            if let Some(&at) = kernel.offsets.get(*index) {
                pointers.push(Pointer::new(at, map));
            }
        }
        footprint::check(kernel, config, params, &pointers)?;
        // SAFETY: each value was packed at its parameter's offset, and the launch is sound.
        let mut call = unsafe {
            Call::new(
                &kernel.memory,
                (Callee::Kernel(kernel, config), Location::caller()),
                params,
                &pointers,
            )
        };
        route::send(&mut call, self.stream)
    }

    /// Notes the next argument's type, and returns its position.
    #[inline]
    pub(super) fn push_type(&mut self, ty: ArgType) -> usize {
        self.list.types.push(ty);
        self.list.types.len() - 1
    }

    /// A value of the wrong size is cut, as the driver would cut it, or filled up with zeros.
    #[inline]
    pub(super) fn push_value<T>(&mut self, value: &T) -> &mut Self {
        let index = self.push_type(arg_type::value::<T>);
        let Some(slot) = self.kernel.slots.get(index) else { return self };
        let to = self.list.params[slot.offset()..][..slot.size()].as_mut_ptr();
        // SAFETY: both ranges are that long. The copy may bring uninitialised padding, but the
        // compiler must assume that the assembly has written every byte, so all are plain after it.
        unsafe {
            let from = ptr::from_ref(value).cast::<u8>();
            if slot.size() >= size_of::<T>() {
                ptr::copy_nonoverlapping(from, to, size_of::<T>());
            } else {
                ptr::copy_nonoverlapping(from, to, slot.size());
            }
            asm!("/* {} */", in(reg) to, options(nostack, preserves_flags));
        }
        self
    }

    #[inline]
    pub(super) fn push_source(&mut self, ty: ArgType, source: Source<'a>) -> &mut Self {
        let index = self.push_type(ty);
        // SAFETY: only a launch uses the source, and the builder can launch only during `'a`.
        self.list.sources.push((index, unsafe { source.erase() }));
        self
    }

    #[cold]
    pub(super) fn push_failure(&mut self, error: &'a Error) -> &mut Self {
        self.failure.get_or_insert(error);
        self
    }

    /// `map` is borrowed for `'a`.
    pub(super) fn push_map(&mut self, ty: ArgType, map: MapSource) -> &mut Self {
        let index = self.push_type(ty);
        self.list.maps.push((index, map));
        self
    }

    #[inline]
    pub(super) fn view_layout(&self) -> Option<ViewLayout> {
        self.kernel.view_layout
    }

    /// What the kernel may do with the next argument, if that is a shared borrow. cudarc's users
    /// pass their outputs that way too.
    #[inline]
    pub(super) fn direction_of_next(&self) -> Direction {
        self.kernel.directions.get(self.list.types.len()).copied().unwrap_or(Direction::InOut)
    }
}

impl fmt::Debug for LaunchBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = Vec::from_iter(self.list.types.iter().map(|ty| ty().type_name()));
        f.debug_struct("LaunchBuilder")
            .field("kernel", &self.kernel.loaded.name)
            .field("arguments", &arguments)
            .finish()
    }
}
