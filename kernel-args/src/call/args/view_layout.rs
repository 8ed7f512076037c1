//! Measures how cudarc's views lie in memory.
//!
//! cudarc tells a view's address only as it makes a stream wait, and orders a use as a write only
//! through an exclusive view. It promises no layout for either kind, so none is assumed: both are
//! taken of one sample slice, once in a process, and their bytes show where each field is.

use std::arch::asm;
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::{
    CudaContext, CudaEvent, CudaStream, CudaView, CudaViewMut, DevicePtr, SyncOnDrop,
};

use crate::Result;
use crate::driver::{Relaxed, make_current};

/// An address, a length, and references to the slice's two events and its stream.
const WORDS: usize = 5;
/// The address of the sample. It is odd, so no reference has the same value.
const SAMPLE_ADDRESS: u64 = 0x5eed_0001;

/// Proof that `CudaView<u8>` and `CudaViewMut<u8>` have each field in the same word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ViewLayout {
    address_word: usize,
    /// Those that refer to the two events, in either order.
    event_words: [usize; 2],
}

impl ViewLayout {
    /// `None` if it is not recognised. The first call makes `context` current.
    #[inline]
    pub fn get(context: &CudaContext) -> Result<Option<Self>> {
        static MEASURED: OnceLock<Option<ViewLayout>> = OnceLock::new();
        match MEASURED.get() {
            Some(&layout) => Ok(layout),
            None => Self::measure(context).map(|layout| *MEASURED.get_or_init(|| layout)),
        }
    }

    #[cold]
    fn measure(context: &CudaContext) -> Result<Option<Self>> {
        let _relaxed = Relaxed::enter()?;
        // With tracking off, a slice is made and leaked without a driver call. That setting belongs
        // to a `CudaContext` value, so the sample gets one of its own.
        let own = CudaContext::new(context.ordinal())?;
        // SAFETY: the only slice of this value is never used on the device. It has no elements, so
        // any address has room for them, and it is leaked and not freed.
        let mut sample = unsafe {
            own.disable_event_tracking();
            own.default_stream().upgrade_device_ptr::<u8>(SAMPLE_ADDRESS, 0)
        };
        let (shared, exclusive) = (words(&sample.as_view()), words(&sample.as_view_mut()));
        let stream = ptr::from_ref(sample.stream()).addr() as u64;
        sample.leak();
        drop(own);
        make_current(context)?;
        Ok(Self::of(shared, exclusive, stream))
    }

    /// From the two views of the sample. Equal words prove equal places only if no two fields have
    /// the same value.
    fn of(shared: [u64; WORDS], exclusive: [u64; WORDS], stream: u64) -> Option<Self> {
        let are_distinct = (0..WORDS).all(|at| !shared[..at].contains(&shared[at]));
        let address_word = shared.iter().position(|&word| word == SAMPLE_ADDRESS)?;
        let others = (0..WORDS).filter(|&at| ![SAMPLE_ADDRESS, 0, stream].contains(&shared[at]));
        let event_words = Vec::from_iter(others).try_into().ok()?;
        (are_distinct && shared == exclusive).then_some(Self { address_word, event_words })
    }

    /// The slice's address, with nothing ordered.
    #[inline]
    pub fn address(self, view: &CudaView<'_, u8>) -> u64 {
        // SAFETY: `self` shows that this word of a view is its address.
        unsafe { ptr::from_ref(view).cast::<u64>().add(self.address_word).read() }
    }

    /// The slice's events for reads and for writes, if it has any. The first call makes `stream`
    /// wait for the slice's last write, since only that has cudarc tell which event is which.
    #[inline(always)]
    pub fn events<'a>(
        self,
        view: &CudaView<'a, u8>,
        stream: &CudaStream,
    ) -> Option<[&'a CudaEvent; 2]> {
        static READ_IS_FIRST: OnceLock<bool> = OnceLock::new();
        let [a, b] = self.event_words.map(|at| {
            // SAFETY: the word is within the view, and any word is a valid raw pointer.
            unsafe { ptr::from_ref(view).cast::<*const Option<CudaEvent>>().add(at).read() }
        });
        let read_is_first = match READ_IS_FIRST.get() {
            Some(&known) => known,
            None => {
                let SyncOnDrop::Record(parts) = &mut view.device_ptr(stream).1 else { return None };
                let read = parts.take()?.0;
                let at = [a, b].iter().position(|&word| ptr::addr_eq(word, read))?;
                *READ_IS_FIRST.get_or_init(|| at == 0)
            }
        };
        let (read, write) = if read_is_first { (a, b) } else { (b, a) };
        // SAFETY: a view has two references beside its stream's, and one has proved to be that to
        // the slice's `Option` of a read event. The other is its twin. Both are borrowed for `'a`.
        unsafe { Some([(*read).as_ref()?, (*write).as_ref()?]) }
    }

    /// The same range as a view whose uses cudarc orders as writes.
    #[inline]
    pub fn for_writing(self, view: CudaView<'_, u8>) -> CudaViewMut<'_, u8> {
        // SAFETY: `self` shows that these are the bytes of the exclusive view of the same range.
        // Its references are those of the shared view, so it has no `&mut` to host memory.
        unsafe { mem::transmute_copy::<CudaView<'_, u8>, CudaViewMut<'_, u8>>(&view) }
    }
}

/// A view of another size gives zeros, which prove no layout. That is no compile error, since a
/// patch release of cudarc may add a private field, and only the builder depends on the layout.
fn words<V>(view: &V) -> [u64; WORDS] {
    if size_of::<V>() != size_of::<[u64; WORDS]>() {
        return [0; WORDS];
    }
    let mut words = MaybeUninit::<[u64; WORDS]>::uninit();
    // SAFETY: the sizes are equal. The copy may bring uninitialised padding, but the compiler must
    // assume that the assembly has written every byte, so all are plain after it.
    unsafe {
        words.as_mut_ptr().cast::<u8>().copy_from((&raw const *view).cast(), size_of::<V>());
        asm!("/* {} */", in(reg) words.as_mut_ptr(), options(nostack, preserves_flags));
        words.assume_init()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_views_with_every_field_in_the_same_place_are_accepted() {
        let sample = [8, 16, 24, SAMPLE_ADDRESS, 0];
        assert_eq!(
            ViewLayout::of(sample, sample, 16),
            Some(ViewLayout { address_word: 3, event_words: [0, 2] })
        );
        assert_eq!(ViewLayout::of(sample, sample, 32), None);
        assert_eq!(ViewLayout::of(sample, [16, 8, 24, SAMPLE_ADDRESS, 0], 16), None);

        let (ambiguous, without_address) = ([8, 8, 24, SAMPLE_ADDRESS, 0], [8, 16, 24, 32, 0]);
        assert_eq!(ViewLayout::of(ambiguous, ambiguous, 24), None);
        assert_eq!(ViewLayout::of(without_address, without_address, 24), None);
    }

    #[test]
    fn a_view_with_a_field_more_or_less_is_refused() {
        for view in [words(&[SAMPLE_ADDRESS, 0, 8, 16]), words(&[SAMPLE_ADDRESS, 0, 8, 16, 24, 32])]
        {
            assert_eq!(ViewLayout::of(view, view, 8), None);
        }
    }
}
