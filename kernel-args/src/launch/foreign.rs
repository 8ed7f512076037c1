//! cudarc's slices as arguments: their addresses, and their ordering, which is cudarc's where it
//! can be.

use std::mem;

use cudarc::driver::{
    CudaContext, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
    SyncOnDrop,
};

use super::call::Call;
use super::source::{Place, Source};
use crate::driver::janitor::{Progress, RELEASES};
use crate::driver::{Device, Relaxed, Stream, StreamKey};
use crate::{Error, ErrorKind, Result};

/// One of cudarc's views, in bytes.
pub(super) enum Foreign<'a> {
    Shared(CudaView<'a, u8>),
    Exclusive(CudaViewMut<'a, u8>),
}

impl<'a> Foreign<'a> {
    #[inline]
    pub fn shared<T>(view: &CudaView<'a, T>) -> Self {
        // SAFETY: the bytes are never read through this view, which only gives its address.
        Self::Shared(unsafe { view.transmute(view.num_bytes()) }.expect("it has that many bytes"))
    }

    #[inline]
    pub fn exclusive<T>(mut view: CudaViewMut<'a, T>) -> Self {
        let bytes = view.num_bytes();
        // SAFETY: as above. A view refers to its slice and not to the view that it was made from,
        // and that one is consumed here, so the new one can take over its lifetime.
        Self::Exclusive(unsafe {
            mem::transmute::<CudaViewMut<'_, u8>, CudaViewMut<'a, u8>>(
                view.transmute_mut(bytes).expect("it has that many bytes"),
            )
        })
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        match self {
            Self::Shared(view) => view.len(),
            Self::Exclusive(view) => view.len(),
        }
    }

    #[inline]
    fn home(&self) -> &CudaStream {
        match self {
            Self::Shared(view) => view.stream(),
            Self::Exclusive(view) => view.stream(),
        }
    }

    #[inline]
    pub fn context(&self) -> &CudaContext {
        self.home().context()
    }

    /// The address, if the slice is of `device` and a use on `stream` needs no ordering.
    #[inline(always)]
    pub fn settled_address(&self, device: &Device, stream: StreamKey) -> Option<u64> {
        let (home, context) = (self.home(), self.context());
        let unordered = !context.is_event_tracking()
            || (!context.is_in_multi_stream_mode() && StreamKey::of(home) == stream);
        (unordered && device.owns(context)).then(|| {
            let (address, idle_guard) = match self {
                Self::Shared(view) => view.device_ptr(home),
                Self::Exclusive(view) => view.device_ptr(home),
            };
            mem::forget(idle_guard);
            address
        })
    }

    /// Has cudarc order `stream` after the slice's earlier uses. The guard records the new one.
    #[inline]
    pub fn lend<'s>(&'s mut self, stream: &'s CudaStream, writes: bool) -> (u64, SyncOnDrop<'s>) {
        match self {
            Self::Shared(view) => view.device_ptr(stream),
            Self::Exclusive(view) => {
                if writes {
                    view.device_ptr_mut(stream)
                } else {
                    view.device_ptr(stream)
                }
            }
        }
    }
}

/// # Safety
///
/// The two alias device memory, so the work that is queued through them must not conflict.
#[inline]
pub(super) unsafe fn duplicate<'a, T>(view: &CudaViewMut<'a, T>) -> CudaViewMut<'a, T> {
    const { assert!(!mem::needs_drop::<CudaViewMut<'a, T>>()) };
    // SAFETY: a view is a device address and shared references to its slice's events and stream.
    unsafe { std::ptr::read(view) }
}

impl Clone for Foreign<'_> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Shared(view) => Self::shared(view),
            // SAFETY: only launches queue work through these, and their contract covers aliasing.
            Self::Exclusive(view) => Self::Exclusive(unsafe { duplicate(view) }),
        }
    }
}

/// Gets the address of each cudarc slice from index `from` on, and calls `then` while all their
/// guards live. Each level of the recursion holds one, so none goes on the heap.
pub(super) fn lend(
    call: &mut Call<'_, '_>,
    from: usize,
    stream: &CudaStream,
    then: &mut impl FnMut(&mut Call<'_, '_>) -> Result<()>,
) -> Result<()> {
    for index in from..call.pointers.len() {
        let source = call.pointers[index].source;
        if let Place::Cudarc(view) = &source.place {
            let mut view = view.clone();
            let (address, _guard) = view.lend(stream, source.role.writes());
            call.pointers[index].address = address;
            return lend(call, index + 1, stream, then);
        }
    }
    then(call)
}

/// cudarc's tracking waits for events from before the capture, which would spoil it. So a stream
/// outside the capture takes those waits, and the host waits for that.
pub(super) fn lend_outside_capture(
    call: &mut Call<'_, '_>,
    stream: &CudaStream,
    on: Stream<'_>,
) -> Result<()> {
    let (device, outside) = (on.device.clone(), stream.context().new_stream()?);
    let beside = Stream::new(on.device, &outside);
    let ordered = lend(call, 0, &outside, &mut |_| on.device.parked_error(stream)).and_then(|()| {
        // An event from inside the capture has drawn the stream in, and it must be joined again.
        if beside.is_capturing()? { on.follow(beside) } else { beside.synchronize() }
    });
    RELEASES.post(device.owner(), move |_| match Stream::new(&device, &outside).is_capturing() {
        Ok(true) => Progress::Later,
        _ => Progress::Done,
    });
    ordered
}

#[derive(Clone, Copy)]
pub(super) enum Join {
    Before,
    After,
    /// A capture cannot wait for outside work, so the host does.
    BeforeCapture,
}

/// Orders `stream` against the own stream of each slice that cudarc means to track but does not.
///
/// It tracks only once a `CudaContext` value has created a stream. A program can have several
/// values for one context, and borrowed streams do not count.
pub(super) fn join_untracked<'s>(
    sources: impl Iterator<Item = &'s Source<'s>>,
    stream: &CudaStream,
    on: Stream<'_>,
    join: Join,
) -> Result<()> {
    for source in sources {
        let Place::Cudarc(view) = &source.place else { continue };
        let context = view.context();
        let tracked = context.is_managing_stream_synchronization()
            && stream.context().is_managing_stream_synchronization();
        if tracked || !context.is_event_tracking() || StreamKey::of(view.home()) == on.key() {
            continue;
        }
        let (home, _relaxed) = (Stream::new(on.device, view.home()), Relaxed::enter()?);
        let capturing = || {
            Error::new(
                ErrorKind::Capture,
                "the stream of one of cudarc's slices is capturing, so it cannot be waited for",
            )
        };
        match join {
            Join::Before => home.fence()?.ok_or_else(capturing)?.block(on),
            Join::BeforeCapture => home.fence()?.ok_or_else(capturing)?.synchronize(),
            Join::After => home.follow(on),
        }?;
    }
    Ok(())
}
