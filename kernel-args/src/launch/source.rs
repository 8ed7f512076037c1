//! Where a pointer argument's memory is, with its element type and lifetime erased.

use std::mem;

use super::foreign::Foreign;
use crate::driver::HostPtr;
use crate::memory::{HostBlock, Region, assert_fits_device};
use crate::{Element, Error, ErrorKind, PinnedBuffer, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    In,
    Out,
    InOut,
}

impl Role {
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
pub(super) enum Place<'a> {
    Ours(Region<'a>),
    Cudarc(Foreign<'a>),
    /// `dense` elements have no padding, so that their bytes can be compared.
    Host {
        start: HostPtr,
        dense: bool,
    },
    Pinned {
        start: HostPtr,
        block: &'a HostBlock,
    },
    Scratch {
        zeroed: bool,
    },
}

#[derive(Clone)]
pub(super) struct Source<'a> {
    pub place: Place<'a>,
    pub bytes: usize,
    pub role: Role,
}

impl<'a> Source<'a> {
    /// Lets the source travel as an `Any`, which is how `layout` hands it over without knowing it.
    ///
    /// # Safety
    ///
    /// The result and its clones are used only during `'a`.
    #[inline]
    pub unsafe fn erase(self) -> Source<'static> {
        // SAFETY: only the lifetime differs, and the caller keeps to it.
        unsafe { mem::transmute::<Source<'a>, Source<'static>>(self) }
    }

    #[inline]
    pub fn ours(region: Region<'a>, role: Role) -> Self {
        Self { place: Place::Ours(region), bytes: region.bytes, role }
    }

    #[inline]
    pub fn cudarc(view: Foreign<'a>, role: Role) -> Self {
        Self { bytes: view.bytes(), place: Place::Cudarc(view), role }
    }

    /// For a role that writes, `elements` comes from an exclusive borrow.
    #[inline]
    pub fn host<T: Element>(elements: *const [T], role: Role) -> Self {
        assert_fits_device::<T>();
        let place =
            Place::Host { start: HostPtr::new(elements.cast::<T>()), dense: T::__TYPE.dense };
        Self { place, bytes: elements.len() * size_of::<T>(), role }
    }

    /// For a role that writes, `buffer` comes from an exclusive borrow.
    pub fn pinned<T: Element>(buffer: &'a PinnedBuffer<T>, role: Role) -> Self {
        let source = Self::host(buffer.elements(), role);
        match buffer.in_place(role.writes()) {
            Some(block) => Self {
                place: Place::Pinned { start: HostPtr::new(buffer.elements().cast::<T>()), block },
                ..source
            },
            None => source,
        }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.place, Place::Host { .. } | Place::Pinned { .. })
    }

    /// Refuses host memory, whose device address exists only during a launch.
    pub fn require_device(&self, purpose: &str) -> Result<()> {
        if self.is_on_host() {
            let message = format!(
                "{purpose} needs a device buffer, and this one is on the host: upload it first"
            );
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        Ok(())
    }
}
