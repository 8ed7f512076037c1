//! A bare device address.

use std::cmp::Ordering;
use std::ffi::c_void;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use super::kind::{Constness, Kind};
use super::param::{Parts, Type};
use super::traits::{Element, KernelParam};

/// A `T*` on the device, as a plain number. `DeviceAddr` alone is `void*`.
///
/// Nothing keeps the memory alive or orders its use between streams, so prefer `In`, `Out` and
/// `InOut`. This is the way out for aliased arguments, foreign memory and pointers inside buffers.
///
/// ```
/// use kernel_args::DeviceAddr;
///
/// let row = DeviceAddr::<f32>::new(0x7000).offset(4);
/// assert_eq!(row.get(), 0x7010);
/// assert!(row < row.offset(1));
/// ```
#[repr(transparent)]
pub struct DeviceAddr<T = c_void> {
    address: u64,
    pointee: PhantomData<fn() -> T>,
}

impl<T> DeviceAddr<T> {
    /// Wraps a `CUdeviceptr`.
    pub const fn new(address: u64) -> Self {
        Self { address, pointee: PhantomData }
    }

    /// The null pointer, which is also the default.
    pub const fn null() -> Self {
        Self::new(0)
    }

    /// The address, as a `CUdeviceptr`.
    pub const fn get(self) -> u64 {
        self.address
    }

    /// Whether the address is zero.
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// The same address with another pointee type.
    #[must_use]
    pub const fn cast<U>(self) -> DeviceAddr<U> {
        DeviceAddr::new(self.address)
    }

    /// The address `count` bytes further on. The arithmetic wraps.
    #[must_use]
    pub const fn byte_offset(self, count: isize) -> Self {
        Self::new(self.address.wrapping_add_signed(count as i64))
    }
}

impl<T: KernelParam> DeviceAddr<T> {
    /// The address `count` elements further on, by their size on the device. The arithmetic wraps.
    #[must_use]
    pub const fn offset(self, count: isize) -> Self {
        self.byte_offset(count.wrapping_mul(T::__TYPE.size as isize))
    }
}

/// What a [`DeviceAddr`] parameter can point to.
#[diagnostic::on_unimplemented(message = "a kernel cannot take a pointer to `{Self}`")]
pub trait Pointee {
    /// What a signature check compares.
    const KIND: Kind;

    /// What it compares where it has the source's types.
    const PARTS: Parts;
}

impl Pointee for c_void {
    const KIND: Kind = Kind::Void;
    const PARTS: Parts = Parts::None;
}

impl<T: KernelParam> Pointee for T {
    const KIND: Kind = T::__KIND;
    const PARTS: Parts = Parts::Pointee(&T::__POINTEE);
}

// SAFETY: it has this layout on the device, and holds no pointer argument.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pointee> KernelParam for DeviceAddr<T> {
    const __KIND: Kind = Kind::Pointer { constness: Constness::Either, pointee: &T::KIND };
    const __TYPE: Type = Type::plain::<u64>(Self::__KIND);
    const __DEEP: Type = Self::__TYPE.with(T::PARTS);
    const __POINTEE: Type = Self::__DEEP;

    #[inline]
    fn __write(&self, out: &mut [u8]) {
        self.address.__write(out);
    }
}

// SAFETY: It is a transparent `u64`, as wide as a device pointer, and zero is null.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pointee + 'static> Element for DeviceAddr<T> {}

// SAFETY: It is a transparent `u64`.
#[cfg(feature = "runtime")]
unsafe impl<T> cudarc::driver::DeviceRepr for DeviceAddr<T> {}

// SAFETY: Zero is null.
#[cfg(feature = "runtime")]
unsafe impl<T> cudarc::driver::ValidAsZeroBits for DeviceAddr<T> {}

// The standard derives would ask the same of `T`.

impl<T> Clone for DeviceAddr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceAddr<T> {}

impl<T> Default for DeviceAddr<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> PartialEq for DeviceAddr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for DeviceAddr<T> {}

impl<T> PartialOrd for DeviceAddr<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for DeviceAddr<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.address.cmp(&other.address)
    }
}

impl<T> Hash for DeviceAddr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl<T> fmt::Debug for DeviceAddr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceAddr({:#x})", self.address)
    }
}
