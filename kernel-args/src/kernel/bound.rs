//! A kernel that is bound to its argument struct.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::launch::Launch;
use super::loaded::LoadedKernel;
use super::pack::pack;
use super::pending::Pending;
use crate::call::route;
use crate::{KernelArgs, Result};

/// A kernel that is ready to launch, and whose parameters are known to match the struct `A`. Get
/// one from [`Module::kernel`](crate::Module::kernel) at start-up, and keep it.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(module: &Module, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// // extern "C" __global__ void scale(int n, float by, float *x)
/// #[derive(KernelArgs)]
/// struct Scale<'a> { n: i32, by: f32, x: InOut<'a, f32> }
///
/// let scale: Kernel<Scale<'static>> = module.kernel::<Scale>("scale")?;
///
/// let mut x = vec![1.0; 1000];
/// let args = Scale { n: 1000, by: 2.0, x: (&mut x).into() };
/// // SAFETY: the kernel touches the first `n` elements of `x`.
/// unsafe { scale.launch(stream, Launch::linear(1000), args) }?;
/// assert_eq!(x[0], 2.0);
/// # Ok(())
/// # }
/// ```
///
/// `A` has `'static` lifetimes here, and a launch takes the struct with any. Clones are cheap, and
/// can be stored and shared between threads. For launches without `unsafe`, see
/// [`trust`](Self::trust).
pub struct Kernel<A> {
    pub(super) loaded: Arc<LoadedKernel>,
    _args: PhantomData<fn(A)>,
}

impl<A> Kernel<A> {
    /// `loaded` was bound to `A`.
    pub(crate) fn new(loaded: Arc<LoadedKernel>) -> Self {
        Self { loaded, _args: PhantomData }
    }

    pub(super) fn loaded(&self) -> &LoadedKernel {
        &self.loaded
    }

    /// The kernel's name, demangled if the image was at hand.
    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// Queues the kernel on a stream, or records it if a [sequence](crate::Sequence) is running
    /// there.
    ///
    /// Host inputs are copied before this returns. It waits for the kernel only if an argument is a
    /// host output, which is then filled. A grid with no blocks does nothing and touches no
    /// argument.
    ///
    /// # Errors
    ///
    /// If the geometry is outside a limit, the struct's contract is broken, the kernel's PTX shows
    /// a bad access, the stream or a buffer is of another context, a capture cannot take a host
    /// argument, memory runs out, a kernel has faulted, or the driver fails. Host outputs may then
    /// be partly written.
    ///
    /// # Safety
    ///
    /// The number, sizes and offsets of the parameters are checked, their types as far as the image
    /// tells them, the geometry, and whatever contract the struct states. With a complete one,
    /// [`trust`](Self::trust) makes launches safe. Buffers are kept alive and ordered. What the
    /// kernel does is checked only in part. It must:
    ///
    /// - take each parameter to mean what the field does, and have those parameters at all if it
    ///   was bound unchecked;
    /// - stay within each buffer, not write through an [`In`](crate::In), and keep no address for
    ///   later;
    /// - write only valid values;
    /// - load and store with no more alignment than each argument has: a view is aligned only like
    ///   its element, so vector loads need a start that suits them;
    /// - find each [`DeviceAddr`](crate::DeviceAddr) valid, and free of conflicting uses;
    /// - find that each [raw tensor map](crate::TensorMap::from_raw) describes memory inside its
    ///   buffer;
    /// - allow for the overlap of the halves of an [`InOut::alias`](crate::InOut::alias);
    /// - keep the rule of [`Launch::programmatic_dependency`], if that is set.
    ///
    /// cudarc's slices are only as safe as its event tracking: a read by cudarc itself makes it
    /// forget the earlier ones, and it remembers nothing if it is turned off. A slice's allocation must be ordered before the launch, and what
    /// [`trust`](Self::trust) says of captures and graphs on other threads holds here too.
    ///
    /// Under a stream capture, this must hold at each replay, and the replay must be ordered
    /// against other uses of its buffers. cudarc's slices must then outlive the replays.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn launch<B>(
        &self,
        stream: &Arc<CudaStream>,
        launch: impl Into<Launch>,
        mut args: B,
    ) -> Result<()>
    where
        B: KernelArgs<Static = A>,
    {
        let kernel = &self.loaded;
        // SAFETY: `B` has the layout of `A`, and the rest is this function's own safety section.
        unsafe { pack(kernel, false, launch.into(), &mut args, |call| route::send(call, stream)) }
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
    #[track_caller]
    pub unsafe fn launch_async<'a, B>(
        &self,
        stream: &Arc<CudaStream>,
        launch: impl Into<Launch>,
        mut args: B,
    ) -> Result<Pending<'a>>
    where
        B: KernelArgs<Static = A> + 'a,
    {
        let (kernel, launch) = (&self.loaded, launch.into());
        // SAFETY: as in `launch`, and the arguments borrow the host outputs for `'a`.
        unsafe {
            let queued =
                pack(kernel, false, launch, &mut args, |call| route::send_async(call, stream))?;
            Ok(Pending::new(kernel, queued))
        }
    }
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self { loaded: self.loaded.clone(), _args: PhantomData }
    }
}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name())
            .field("args", &std::any::type_name::<A>())
            .finish()
    }
}
