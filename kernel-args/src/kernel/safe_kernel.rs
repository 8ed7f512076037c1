//! A kernel that is trusted to keep to its contract.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::bound::Kernel;
use super::pack::pack;
use super::pending::Pending;
use super::safe_slices::{admit_slices, hold_back_frees, slices};
use crate::__private::assert_complete;
use crate::call::{Call, route};
use crate::check::contract::launch_of;
use crate::{Contract, KernelArgs, Result};

/// A kernel that is launched without `unsafe`. Its struct states how many threads it needs and how
/// long each buffer must be, and every launch checks that. Get one from [`Kernel::trust`].
///
/// ```no_run
/// use kernel_args::{In, InOut, KernelArgs, SafeKernel};
///
/// // __global__ void rows(int m, int k, const float* a, float* sums)
/// #[derive(KernelArgs)]
/// #[kernel_args(threads = m, requires = k % 4 == 0)]
/// struct Rows<'a> {
///     m: i32,
///     k: i32,
///     #[kernel_args(len = m * k, align = 16)]
///     a: In<'a, f32>,
///     #[kernel_args(len = m)]
///     sums: InOut<'a, f32>,
/// }
///
/// # fn main() -> kernel_args::Result<()> {
/// # let runtime = kernel_args::Runtime::new(0)?;
/// # let (stream, module) = (runtime.context().new_stream()?, runtime.load(&[])?);
/// // SAFETY: the kernel keeps to the contract above.
/// let rows: SafeKernel<_> = unsafe { module.kernel::<Rows>("rows")?.trust() };
///
/// let (a, mut sums) = ([1.0; 24], [0.0; 3]);
/// rows.launch(&stream, Rows { m: 3, k: 8, a: (&a).into(), sums: (&mut sums).into() })?;
/// # Ok(())
/// # }
/// ```
pub struct SafeKernel<A>(Kernel<A>, Invariant<A>);

/// A subtype of the struct can have another contract, so the handle must not coerce to one.
type Invariant<A> = PhantomData<fn(A) -> A>;

impl<A> Kernel<A> {
    /// Vouches for the kernel once, so that its launches are safe.
    ///
    /// It compiles only if the contract of `A` is [complete](Contract).
    ///
    /// # Safety
    ///
    /// For all arguments that meet the contract, launched with its geometry, the kernel must:
    ///
    /// - take each parameter to mean what the field does, and have those parameters at all if it
    ///   was bound unchecked;
    /// - touch only the first `len` elements of each buffer, the stated dynamic shared memory, and
    ///   memory of its own; not write through an [`In`](crate::In); and keep no address for later;
    /// - write only valid values;
    /// - load and store with no more alignment than `align` states, or else than the element has.
    ///
    /// What the contract does not rule out can happen, so this must also hold:
    ///
    /// - for any value of the other fields, including texture handles and `Opaque` bytes;
    /// - if an `Option` is `None`, and if a buffer whose `len` is 0 is null;
    /// - if a buffer starts where the one does that its `in_place` names;
    /// - for any block size that the kernel's bounds allow, unless `block` is stated;
    /// - whatever the buffers, the scratch space and the module's variables hold, even if other
    ///   work changes them while the kernel runs. A kernel that follows indices from a buffer
    ///   without checking them cannot be trusted.
    ///
    /// `threads` in an expression is too low for a kernel with `__block_size__` clusters that was
    /// bound without a readable image, so such a contract must not use it.
    ///
    /// The program must also avoid three things that no launch can detect, and that break cudarc's
    /// own safe copies too:
    ///
    /// - passing one of cudarc's slices whose allocation is not ordered before the launch: one from
    ///   a capture that has not been replayed, or one from before the context's first `fork`, on a
    ///   stream that has not waited for it;
    /// - beginning a capture on a stream while another thread launches on it;
    /// - launching a graph of its own on a stream while another thread launches on that stream, or
    ///   with a slice from it. Driver 580 can then lose a wait.
    pub unsafe fn trust(self) -> SafeKernel<A>
    where
        A: Contract,
    {
        // Anyone can implement `Contract`, so soundness rests on this.
        const { assert_complete(&A::LAYOUT) };
        SafeKernel(self, PhantomData)
    }
}

impl<A> SafeKernel<A> {
    /// The kernel, for its name, or for a launch with attributes.
    pub fn kernel(&self) -> &Kernel<A> {
        &self.0
    }

    /// [`Kernel::launch`] with the contract's geometry.
    ///
    /// After a launch with one of cudarc's slices from another stream, that stream waits for the
    /// kernel, since the slice is freed there.
    ///
    /// # Errors
    ///
    /// As for `Kernel::launch`, which includes a breach of the contract. Also, before anything is
    /// queued:
    ///
    /// - if two arguments overlap and one is written, as the halves of
    ///   [`InOut::alias`](crate::InOut::alias) do, unless the contract has them `in_place`;
    /// - for one of cudarc's slices under a capture, or from a per-thread stream.
    #[inline(always)]
    #[track_caller]
    pub fn launch<B>(&self, stream: &Arc<CudaStream>, mut args: B) -> Result<()>
    where
        B: KernelArgs<Static = A>,
    {
        self.submit(stream, &mut args, |call| route::send(call, stream)).map(drop)
    }

    /// [`Kernel::launch_async`] with the contract's geometry.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch), or if the stream is capturing.
    #[track_caller]
    pub fn launch_async<'a, B>(&self, stream: &Arc<CudaStream>, mut args: B) -> Result<Pending<'a>>
    where
        B: KernelArgs<Static = A> + 'a,
    {
        let queued = self.submit(stream, &mut args, |call| route::send_async(call, stream))?;
        // SAFETY: the event follows the kernel, and the arguments borrow the host outputs for `'a`.
        Ok(unsafe { Pending::new(&self.0.loaded, queued) })
    }

    /// `submit` queues the call on `stream`, in program order.
    #[inline(always)]
    #[track_caller]
    fn submit<B: KernelArgs<Static = A>, R>(
        &self,
        stream: &Arc<CudaStream>,
        args: &mut B,
        submit: impl FnOnce(&mut Call<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        let kernel = &self.0.loaded;
        let launch = launch_of(args.__geometry()).map_err(|error| kernel.blame(error))?;
        let with_slices = |call: &mut Call<'_>| {
            let has_slices = slices(call).next().is_some();
            if has_slices {
                admit_slices(call, stream)?;
            }
            let queued = submit(call);
            // A launch that fails may have queued the kernel.
            let ordered = if has_slices { hold_back_frees(call, stream) } else { Ok(()) };
            queued.and_then(|queued| ordered.map(|()| queued))
        };
        // SAFETY: `B` has the layout and the contract of `A`, which `trust` found complete. `pack`
        // refuses a breach and aliases, and the launch has the contract's geometry and no
        // attributes. cudarc's slices outlive the kernel, since it is not captured with them and
        // their frees follow it. All else was promised at `trust`.
        unsafe { pack(kernel, true, launch, args, with_slices) }
    }
}

impl<A> Clone for SafeKernel<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<A> fmt::Debug for SafeKernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SafeKernel").field(&self.0).finish()
    }
}
