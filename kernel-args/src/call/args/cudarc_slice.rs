//! cudarc's slices as arguments.

use std::mem;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaEvent, CudaStream, CudaView, CudaViewMut, DevicePtr, DeviceSlice, SyncOnDrop,
};

use super::view_layout::ViewLayout;
use crate::driver::{RawEvent, StreamKey, UserStream};

/// One of cudarc's views, in bytes.
pub(crate) enum CudarcSlice<'a> {
    Shared(CudaView<'a, u8>),
    Exclusive(CudaViewMut<'a, u8>),
}

impl<'a> CudarcSlice<'a> {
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

    /// The stream that the slice was allocated on.
    #[inline]
    pub fn home(&self) -> &'a Arc<CudaStream> {
        let home = match self {
            Self::Shared(view) => view.stream(),
            Self::Exclusive(view) => view.stream(),
        };
        // SAFETY: a view only borrows the stream from its slice, for `'a`.
        unsafe { &*std::ptr::from_ref(home) }
    }

    /// Equal for all views of one slice, while that is borrowed: each refers to its slice's field.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self.home()).addr()
    }

    #[inline]
    pub fn context(&self) -> &'a Arc<CudaContext> {
        self.home().context()
    }

    /// Whether cudarc waits for the slice's events.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.context().is_managing_stream_synchronization()
    }

    /// Whether cudarc means to order a use on this stream, and may not. It tracks only once a
    /// `CudaContext` value has created a stream. A program can have several values for one context,
    /// and borrowed streams do not count. Nor do per-thread ones, which share one handle.
    #[inline]
    pub fn needs_manual_order(&self, on: UserStream<'_>) -> bool {
        self.context().is_event_tracking()
            && !(self.is_tracked() && on.cudarc.context().is_managing_stream_synchronization())
            && (StreamKey::of(self.home()) != on.key() || on.key().is_per_thread())
    }

    /// The event that cudarc would record after a read, which it leaves alone while it does not
    /// track.
    pub fn idle_event(&self) -> Option<&'a CudaEvent> {
        let mut guard = self.device_ptr(self.home(), false).1;
        let SyncOnDrop::Record(parts) = &mut guard else { return None };
        parts.take().map(|(event, _)| event)
    }

    /// Whether it is of the stream's context, and a use there needs nothing but its address.
    #[inline(always)]
    pub fn needs_no_order(&self, on: UserStream<'_>) -> bool {
        on.current.is(self.context()) && !self.is_tracked() && !self.needs_manual_order(on)
    }

    /// The address of any slice, tracked or not, for a use that is ordered later.
    pub fn address(&self) -> u64 {
        if !self.is_tracked() {
            return self.untracked_address();
        }
        // Without the layout there is only cudarc's way, which makes the slice's own stream wait
        // for its last write.
        self.known_address().unwrap_or_else(|| self.untracked_address())
    }

    /// The address, if the layout tells it.
    #[inline(always)]
    pub fn known_address(&self) -> Option<u64> {
        let layout = ViewLayout::get(self.context()).ok()??;
        Some(self.with_view(|view| layout.address(view)))
    }

    #[inline(always)]
    fn with_view<R>(&self, read: impl FnOnce(&CudaView<'_, u8>) -> R) -> R {
        let of_exclusive;
        read(match self {
            Self::Shared(view) => view,
            Self::Exclusive(view) => {
                of_exclusive = view.as_view();
                &of_exclusive
            }
        })
    }

    /// The address, and the slice's [events](ViewLayout::events), if the layout tells them.
    #[inline(always)]
    pub fn parts(&self, stream: &CudaStream) -> Option<(u64, [RawEvent; 2])> {
        let layout = ViewLayout::get(self.context()).ok()??;
        self.with_view(|view| {
            Some((layout.address(view), layout.events(view, stream)?.map(RawEvent::of)))
        })
    }

    /// The address, at no cost unless cudarc [tracks](Self::is_tracked) the slice.
    #[inline(always)]
    pub fn untracked_address(&self) -> u64 {
        let (address, idle_guard) = match self {
            Self::Shared(view) => view.device_ptr(self.home()),
            Self::Exclusive(view) => view.device_ptr(self.home()),
        };
        // Nothing was queued, so the guard has nothing to record.
        mem::forget(idle_guard);
        address
    }

    /// Has cudarc order `stream` after the slice's earlier uses. The guard records the new one.
    #[inline]
    pub fn device_ptr<'s>(&self, stream: &'s CudaStream, writes: bool) -> (u64, SyncOnDrop<'s>)
    where
        'a: 's,
    {
        match self.clone() {
            Self::Shared(view) => view.view_ptr(stream),
            Self::Exclusive(view) if writes => view.view_ptr_mut(stream),
            Self::Exclusive(view) => view.view_ptr(stream),
        }
    }
}

/// A second exclusive view of the same range.
///
/// # Safety
///
/// The two alias device memory, so the work that is queued through them must not conflict.
#[inline]
unsafe fn duplicate<'a, T>(view: &CudaViewMut<'a, T>) -> CudaViewMut<'a, T> {
    const { assert!(!mem::needs_drop::<CudaViewMut<'a, T>>()) };
    // SAFETY: a view is a device address and shared references to its slice's events and stream.
    unsafe { std::ptr::read(view) }
}

impl Clone for CudarcSlice<'_> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Shared(view) => Self::shared(view),
            // SAFETY: only launches queue work through these, and their contract covers aliasing.
            Self::Exclusive(view) => Self::Exclusive(unsafe { duplicate(view) }),
        }
    }
}
