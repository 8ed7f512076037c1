//! The sizes that buffers may have.

use crate::{Error, ErrorKind, Result};

/// What the driver aligns device memory to, and so what we align each part of an allocation to.
pub(crate) const DEVICE_ALIGN: usize = 256;

/// The size of `len` elements.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    assert_fits_device::<T>();
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
    bytes.ok_or_else(|| {
        let (name, most) = (std::any::type_name::<T>(), isize::MAX as usize / size_of::<T>());
        let message = format!("{len} elements of `{name}` are too many: the limit is {most}");
        Error::new(ErrorKind::InvalidValue, message)
    })
}

/// Fails the build for an element that device memory cannot hold.
pub(crate) const fn assert_fits_device<T>() {
    const { assert!(size_of::<T>() > 0, "buffer elements cannot be zero-sized") }
    const { assert!(align_of::<T>() <= DEVICE_ALIGN, "buffer elements align to 256 at most") }
}
