//! Ours and cudarc behind one trait, so that work on several streams is written once.

use std::any::Any;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, HostSlice, PinnedHostSlice,
    PushKernelArg,
};
use kernel_args::{DeviceBuffer, Kernel, PinnedBuffer, Runtime};
use support::kernels::SlowMix;

use crate::rig::{Rig, blocks_for};
use crate::{MIB, Result};

pub type Stream = Arc<CudaStream>;

/// The elements that a kernel works on.
pub const N: usize = 256;

/// `y = 3y + x + k`, after a delay.
#[derive(Clone, Copy)]
pub struct Job {
    pub k: u32,
    pub micros: u32,
}

/// What a pipeline needs.
pub trait Stages {
    type Buffer;

    fn zeros(&self, on: &Stream, len: usize) -> Result<Self::Buffer>;
    fn mix(
        &self,
        on: &Stream,
        job: Job,
        x: Option<&Self::Buffer>,
        y: &mut Self::Buffer,
    ) -> Result<()>;
    /// Waits for the buffer's first elements.
    fn download(&self, on: &Stream, from: &Self::Buffer, to: &mut [u32]) -> Result<()>;
}

pub trait Api: Stages<Buffer: DevicePtr<u32> + DevicePtrMut<u32> + Send> + Sync {
    type Pinned: HostSlice<u32>;

    fn uninit(&self, on: &Stream, len: usize) -> Result<Self::Buffer>;
    fn upload(&self, on: &Stream, from: &[u32], to: &mut Self::Buffer) -> Result<()>;
    /// Pinned memory whose first `N` elements are ones.
    fn pinned(&self, len: usize) -> Result<Self::Pinned>;
    fn first_of(&self, pinned: &Self::Pinned) -> Result<u32>;
    /// One of each kind of value whose drop frees pinned memory.
    fn owners_of_pinned_memory(&self) -> Result<Box<dyn Any>>;
    /// Launches, and awaits the kernel if the API has futures. Otherwise it blocks.
    fn mix_and_await(&self, on: &Stream, job: Job, y: &mut Self::Buffer) -> Result<()>;
}

pub struct Ours(Runtime, Kernel<SlowMix<'static>>);
pub struct Cudarc(Stream, pub CudaFunction);

pub fn both(rig: &Rig) -> Result<(Ours, Cudarc)> {
    let (kernel, function) = rig.load::<SlowMix>("slow_mix")?;
    Ok((Ours(rig.runtime.clone(), kernel), Cudarc(rig.stream.clone(), function)))
}

impl Stages for Ours {
    type Buffer = DeviceBuffer<u32>;

    fn zeros(&self, on: &Stream, len: usize) -> Result<Self::Buffer> {
        Ok(self.0.zeros(on, len)?)
    }

    fn mix(
        &self,
        on: &Stream,
        Job { k, micros }: Job,
        x: Option<&Self::Buffer>,
        y: &mut Self::Buffer,
    ) -> Result<()> {
        let args = SlowMix { n: N, k, micros, x: x.map(Into::into), y: y.into() };
        Ok(unsafe { self.1.launch(on, blocks_for(N), args) }?)
    }

    fn download(&self, on: &Stream, from: &Self::Buffer, to: &mut [u32]) -> Result<()> {
        Ok(from.slice(..to.len())?.download(on, to)?)
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Api for Ours {
    type Pinned = PinnedBuffer<u32>;

    fn uninit(&self, on: &Stream, len: usize) -> Result<Self::Buffer> {
        Ok(unsafe { self.0.uninit(on, len) }?)
    }

    fn upload(&self, on: &Stream, from: &[u32], to: &mut Self::Buffer) -> Result<()> {
        Ok(to.slice_mut(..from.len())?.upload(on, from)?)
    }

    fn pinned(&self, len: usize) -> Result<Self::Pinned> {
        let mut pinned = self.0.host_allocator().zeros(len)?;
        pinned[..N].fill(1);
        Ok(pinned)
    }

    fn first_of(&self, pinned: &Self::Pinned) -> Result<u32> {
        Ok(pinned[0])
    }

    fn owners_of_pinned_memory(&self) -> Result<Box<dyn Any>> {
        let runtime = Runtime::from_context(self.0.context())?;
        runtime.upload(&self.0.context().new_stream()?, &[1u32])?;
        Ok(Box::new((self.pinned(65 * MIB / 4)?, self.0.pin(&mut vec![1u8; MIB])?, runtime)))
    }

    fn mix_and_await(&self, on: &Stream, job: Job, y: &mut Self::Buffer) -> Result<()> {
        let args = SlowMix { n: N, k: job.k, micros: job.micros, x: None, y: y.into() };
        let mut pending = pin!(unsafe { self.1.launch_async(on, blocks_for(N), args) }?);
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match pending.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return Ok(result?),
                Poll::Pending => thread::park(),
            }
        }
    }
}

impl Stages for Cudarc {
    type Buffer = CudaSlice<u32>;

    fn zeros(&self, on: &Stream, len: usize) -> Result<Self::Buffer> {
        Ok(on.alloc_zeros(len)?)
    }

    fn mix(
        &self,
        on: &Stream,
        Job { k, micros }: Job,
        x: Option<&Self::Buffer>,
        y: &mut Self::Buffer,
    ) -> Result<()> {
        let mut builder = on.launch_builder(&self.1);
        builder.arg(&N).arg(&k).arg(&micros);
        match x {
            Some(x) => builder.arg(x),
            None => builder.arg(&0u64),
        };
        unsafe { builder.arg(y).launch(blocks_for(N)) }?;
        Ok(())
    }

    fn download(&self, on: &Stream, from: &Self::Buffer, to: &mut [u32]) -> Result<()> {
        on.memcpy_dtoh(&from.slice(..to.len()), to)?;
        Ok(on.synchronize()?)
    }
}

impl Api for Cudarc {
    type Pinned = PinnedHostSlice<u32>;

    fn uninit(&self, on: &Stream, len: usize) -> Result<Self::Buffer> {
        Ok(unsafe { on.alloc(len) }?)
    }

    fn upload(&self, on: &Stream, from: &[u32], to: &mut Self::Buffer) -> Result<()> {
        Ok(on.memcpy_htod(from, to)?)
    }

    fn pinned(&self, len: usize) -> Result<Self::Pinned> {
        const PORTABLE: u32 = 1;
        let mut pinned = unsafe { self.0.context().alloc_pinned_with_flags(len, PORTABLE) }?;
        pinned.as_mut_slice()?[..N].fill(1);
        Ok(pinned)
    }

    fn first_of(&self, pinned: &Self::Pinned) -> Result<u32> {
        Ok(pinned.as_slice()?[0])
    }

    fn owners_of_pinned_memory(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.pinned(65 * MIB / 4)?))
    }

    fn mix_and_await(&self, on: &Stream, job: Job, y: &mut Self::Buffer) -> Result<()> {
        self.mix(on, job, None, y)?;
        Ok(on.synchronize()?)
    }
}
