//! Where a pointer argument's memory is, with its element type and lifetime erased.

use std::mem;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use super::cudarc_slice::CudarcSlice;
use crate::driver::HostPtr;
use crate::memory::{Copies, Elements, Number, Region, assert_fits_device};
use crate::{Element, Error, ErrorKind, PinnedBuffer, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
    InOut,
}

impl Direction {
    #[inline]
    pub fn reads(self) -> bool {
        self != Self::Out
    }

    #[inline]
    pub fn writes(self) -> bool {
        self != Self::In
    }
}

#[derive(Clone)]
pub(crate) enum Place<'a> {
    Ours(Region<'a>),
    Cudarc(CudarcSlice<'a>),
    /// Memory that is ready in the order of `stream`, and that someone else keeps track of.
    Address {
        address: u64,
        stream: &'a Arc<CudaStream>,
    },
    /// `dense` elements have no padding, so that their bytes can be compared.
    Host {
        start: HostPtr,
        dense: bool,
    },
    Pinned {
        start: HostPtr,
        copies: &'a Copies,
    },
    Scratch {
        zeroed: bool,
    },
    /// The table of a `PointerList` and then its members, which take its place before the call is
    /// resolved.
    List(&'a [Source<'a>]),
}

#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub place: Place<'a>,
    pub bytes: usize,
    pub direction: Direction,
    /// The size of an element, or 1 if it has no type.
    pub element: u32,
    /// The alignment that its type or its contract promises the kernel.
    pub align_log2: u8,
    /// Its elements may be addresses, for all that their type tells.
    pub may_hold_addresses: bool,
    /// What its elements are, or are filled with.
    pub number: Option<Number>,
}

impl<'a> Source<'a> {
    /// Lets the source travel as an `Any`, which is how `layout` hands it over without knowing it.
    ///
    /// # Safety
    ///
    /// The result and its clones are used only during `'a`.
    #[inline]
    pub unsafe fn erase(self) -> Source<'static> {
        // SAFETY: only the lifetime differs, and the result is used only during the shorter one.
        unsafe { mem::transmute::<Source<'a>, Source<'static>>(self) }
    }

    #[inline]
    pub fn new(place: Place<'a>, bytes: usize, direction: Direction) -> Self {
        Self {
            place,
            bytes,
            direction,
            element: 1,
            align_log2: 0,
            may_hold_addresses: false,
            number: None,
        }
    }

    #[inline]
    pub fn ours(region: Region<'a>, direction: Direction) -> Self {
        Self::new(Place::Ours(region), region.bytes, direction)
    }

    /// A view may have been cast from elements that hold addresses.
    #[inline]
    pub fn view(region: Region<'a>, of: &Elements, direction: Direction) -> Self {
        Self { may_hold_addresses: of.may_hold_addresses, ..Self::ours(region, direction) }
    }

    #[inline]
    pub fn cudarc(view: CudarcSlice<'a>, direction: Direction) -> Self {
        let bytes = view.bytes();
        Self::new(Place::Cudarc(view), bytes, direction)
    }

    /// For a direction that writes, `elements` comes from an exclusive borrow.
    #[inline]
    pub fn host<T: Element>(elements: *const [T], direction: Direction) -> Self {
        Self::host_of(elements, T::__TYPE.dense, direction)
    }

    /// [`host`](Self::host) for any type of plain bytes, which is `dense` if it has no padding.
    #[inline]
    pub fn host_of<T>(elements: *const [T], dense: bool, direction: Direction) -> Self {
        assert_fits_device::<T>();
        let place = Place::Host { start: HostPtr::new(elements.cast::<T>()), dense };
        Self::new(place, elements.len() * size_of::<T>(), direction)
    }

    /// For a direction that writes, `buffer` comes from an exclusive borrow.
    pub fn pinned<T: Element>(buffer: &'a PinnedBuffer<T>, direction: Direction) -> Self {
        let mut source = Self::host(buffer.for_driver(), direction);
        if let Some(copies) = buffer.in_place(direction.writes()) {
            source.place =
                Place::Pinned { start: HostPtr::new(buffer.for_driver().cast::<T>()), copies };
        }
        source
    }

    /// The context of memory that is on the device already.
    #[inline]
    pub fn context(&self) -> Option<&CudaContext> {
        match &self.place {
            Place::Ours(region) => Some(region.memory.context().cudarc()),
            Place::Cudarc(slice) => Some(slice.context()),
            Place::Address { stream, .. } => Some(stream.context()),
            _ => None,
        }
    }

    /// The address of memory that is on the device already.
    pub fn device_address(&self) -> Option<u64> {
        match &self.place {
            Place::Ours(region) => Some(region.address),
            Place::Cudarc(slice) => Some(slice.address()),
            Place::Address { address, .. } => Some(*address),
            _ => None,
        }
    }

    /// The range of one of our buffers, and whether it is written.
    #[inline]
    pub fn region(&self) -> Option<(Region<'a>, bool)> {
        let Place::Ours(region) = self.place else { return None };
        Some((region, self.direction.writes()))
    }

    /// The bytes of a host input that an arena can find by content, if it has `most` or fewer.
    #[inline]
    pub fn table(&self, most: usize) -> Option<&[u8]> {
        let Place::Host { start, dense: true } = self.place else { return None };
        let suits = self.direction == Direction::In && (1..=most).contains(&self.bytes);
        // SAFETY: the source borrows the range, and dense elements have no uninitialised bytes.
        suits.then(|| unsafe { std::slice::from_raw_parts(start.get(), self.bytes) })
    }

    /// Notes that the elements are `T`s.
    #[inline]
    pub fn of<T: Element>(self) -> Self {
        self.of_any::<T>(
            const { T::__TYPE.may_hold_address() },
            || const { Number::of(&T::__TYPE) },
        )
    }

    /// [`of`](Self::of) for a type that does not describe itself.
    #[inline]
    pub fn of_any<T>(
        self,
        may_hold_addresses: bool,
        number: impl FnOnce() -> Option<Number>,
    ) -> Self {
        let may_hold_addresses = (self.may_hold_addresses || may_hold_addresses)
            && typeid::of::<T>() != typeid::of::<f64>();
        let (element, align_log2) = (size_of::<T>() as u32, align_of::<T>().ilog2() as u8);
        let number = Number::by_name::<T>().or_else(number);
        Self { element, align_log2, may_hold_addresses, number, ..self }
    }

    pub fn element_size(&self) -> usize {
        self.element.max(1) as usize
    }

    /// Whether it starts as zeros. A host output would else return another buffer's bytes.
    pub fn is_zeroed(&self) -> bool {
        matches!(self.place, Place::Scratch { zeroed: true })
            || (self.is_on_host() && self.direction == Direction::Out)
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.place, Place::Host { .. } | Place::Pinned { .. })
    }

    /// Refuses host memory, whose device address exists only during a launch.
    pub fn require_device(&self, purpose: &str) -> Result<()> {
        if self.is_on_host() || matches!(self.place, Place::List(_)) {
            let message = format!(
                "{purpose} needs a device buffer, and this one is on the host: upload it first"
            );
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        Ok(())
    }
}
