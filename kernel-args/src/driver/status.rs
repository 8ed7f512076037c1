//! The driver's status codes, as errors.

use std::ffi::{CStr, c_char};

use cudarc::driver::DriverError;

use super::api::{Api, Entry};
use crate::{Error, ErrorKind};

pub(super) const INVALID_VALUE: u32 = 1;
pub(super) const STUB_LIBRARY: u32 = 34;
pub(super) const NOT_READY: u32 = 600;
pub(super) const CAPTURE_IMPLICIT: u32 = 906;

fn kind(code: u32) -> ErrorKind {
    match code {
        2 => ErrorKind::OutOfMemory,
        STUB_LIBRARY | 100 => ErrorKind::NoDriver,
        200 | 218 => ErrorKind::InvalidImage,
        209 | 222 => ErrorKind::IncompatibleImage,
        500 => ErrorKind::UnknownKernel,
        801 => ErrorKind::Unsupported,
        900..=908 => ErrorKind::Capture,
        // These end the context, and nearly every later call repeats them.
        226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => ErrorKind::Fault,
        _ => ErrorKind::Driver,
    }
}

type Describe = Entry<unsafe extern "system" fn(u32, *mut *const c_char) -> u32>;

fn text(entry: Describe, code: u32) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: on success the driver stores the address of a static, NUL-ended string.
    unsafe {
        (entry.function?(code, &mut text) == 0 && !text.is_null())
            .then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

#[cold]
pub(super) fn error(api: Option<&Api>, call: &str, code: u32) -> Error {
    let words =
        api.and_then(|api| text(api.cuGetErrorName, code).zip(text(api.cuGetErrorString, code)));
    let cause = match words {
        Some((name, meaning)) => format!("{name} ({code}): {meaning}"),
        None => format!("CUDA error {code}"),
    };
    let message = match kind(code) {
        // The call that reports a fault is rarely the one that caused it.
        ErrorKind::Fault => format!("a kernel has faulted and the CUDA context is lost: {cause}"),
        _ => format!("{call} failed with {cause}"),
    };
    Error::new(kind(code), message).with_driver_code(Some(code))
}

#[cold]
pub(super) fn missing(call: &str, since: &str) -> Error {
    let message = format!("the driver lacks {call}: this needs a driver for CUDA {since} or later");
    Error::new(ErrorKind::Unsupported, message)
}

impl From<DriverError> for Error {
    fn from(failure: DriverError) -> Self {
        error(Api::get().ok(), "a driver call made by cudarc", failure.0 as u32)
    }
}
