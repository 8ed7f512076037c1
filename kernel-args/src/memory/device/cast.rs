//! Views of device memory as another element type.

use std::any::type_name;

use super::buffer::{DeviceView, DeviceViewMut};
use super::elements::Elements;
use super::region::Region;
use crate::__private::{Kind, Type};
use crate::memory::sizes::assert_fits_device;
use crate::{Element, Error, ErrorKind, Param, Result};

impl<'a, T> DeviceView<'a, T> {
    /// The same bytes as elements of `U`.
    ///
    /// ```no_run
    /// # use kernel_args::{DeviceBuffer, types::Float4};
    /// # fn f(floats: &DeviceBuffer<f32>) -> kernel_args::Result<()> {
    /// let quads = floats.slice(4..12)?.cast::<Float4>()?;
    /// assert_eq!(quads.len(), 2);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the start is not aligned for `U`, the bytes are no whole number of `U`s, or `U` holds a
    /// `bool` or an enum, which not all bytes are values of.
    pub fn cast<U: Element>(self) -> Result<DeviceView<'a, U>> {
        let region = checked::<U>(self.region())?;
        // SAFETY: any bytes are `U`s.
        Ok(unsafe { DeviceView::new(region, self.elements().cast::<DeviceView<'_, U>, U>()) })
    }

    /// The same bytes with no element type, as a `void*` has them. A
    /// [builder](crate::LaunchBuilder) takes them for a pointer to anything.
    pub fn untyped(self) -> DeviceView<'a, u8> {
        const UNTYPED: Elements = Elements {
            param: || Param::of_type("DeviceView<u8>", Type::plain::<u64>(Kind::ANY_POINTER)),
            dense: true,
            may_hold_addresses: false,
            number: None,
            takes_any_bytes: || true,
        };
        const ADDRESSES: Elements = Elements { may_hold_addresses: true, ..UNTYPED };
        let elements = if self.elements().may_hold_addresses { &ADDRESSES } else { &UNTYPED };
        // SAFETY: any bytes are `u8`s.
        unsafe { DeviceView::new(self.region(), elements) }
    }
}

impl<'a, T: Element> DeviceViewMut<'a, T> {
    /// The same bytes as elements of `U`.
    ///
    /// # Errors
    ///
    /// As for [`DeviceView::cast`], and if `T` holds a `bool` or an enum.
    pub fn cast<U: Element>(self) -> Result<DeviceViewMut<'a, U>> {
        require_any_bytes::<T>()?;
        let region = checked::<U>(self.region())?;
        // SAFETY: any bytes are `U`s, and `T`s again.
        Ok(unsafe { DeviceViewMut::new(region, self.elements().cast::<DeviceViewMut<'_, U>, U>()) })
    }
}

fn checked<U: Element>(region: Region<'_>) -> Result<Region<'_>> {
    assert_fits_device::<U>();
    require_any_bytes::<U>()?;
    let (Region { address, bytes, .. }, name) = (region, type_name::<U>());
    let (size, align) = (size_of::<U>(), align_of::<U>());
    let message = if !bytes.is_multiple_of(size) {
        format!("the view has {bytes} bytes, which is no multiple of the {size} of `{name}`")
    } else if !address.is_multiple_of(align as u64) {
        format!("the view starts at {address:#x}, but `{name}` must be aligned to {align} bytes")
    } else {
        return Ok(region);
    };
    Err(Error::new(ErrorKind::InvalidValue, message))
}

/// Refuses a type that is to be read from bytes that were not written as one.
pub(crate) fn require_any_bytes<T: Element>() -> Result<()> {
    if T::__TYPE.takes_any_bytes() {
        return Ok(());
    }
    let name = type_name::<T>();
    let message =
        format!("not all bytes are a value of `{name}`: use an integer for a `bool` or an enum");
    Err(Error::new(ErrorKind::InvalidValue, message))
}
