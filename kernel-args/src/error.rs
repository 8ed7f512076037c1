//! The one error type of the crate.

use std::fmt;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as a [kind](Error::kind) to match on and a message to act on.
///
/// ```
/// use kernel_args::{ErrorKind, Image};
///
/// let ptx = ".version 8.0 .target sm_75 .entry saxpy() { ret; }";
/// let error = Image::parse(ptx.as_bytes())?.find("saxyp").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::UnknownKernel);
/// assert!(error.to_string().contains("saxpy"));
/// # Ok::<(), kernel_args::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    driver_code: Option<u32>,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are cut, damaged, too large, or no CUDA image at all.
    InvalidImage,
    /// The image is sound, but has no code that this GPU and driver can run.
    IncompatibleImage,
    /// No kernel has that name.
    UnknownKernel,
    /// Several kernels have that name.
    AmbiguousKernel,
    /// The struct does not match the kernel's parameters.
    Mismatch,
    /// Neither the image nor the driver can tell the kernel's parameters.
    Unverifiable,
    /// There is no usable CUDA driver or device.
    NoDriver,
    /// The driver or the device lacks a feature.
    Unsupported,
    /// The grid, block, cluster or shared memory is outside a limit.
    InvalidLaunch,
    /// A length, range, setting or tensor map is not valid.
    InvalidValue,
    /// A stream or buffer belongs to another context.
    WrongContext,
    /// The operation cannot be part of a stream capture.
    Capture,
    /// Device or host memory ran out.
    OutOfMemory,
    /// A kernel faulted. The context is lost, and every later call reports the same.
    Fault,
    /// Any other failure of a driver call.
    Driver,
    /// The closure of a library call returned an error, or a C++ launcher failed.
    Library,
    /// The arguments or the geometry of a launch break the struct's contract.
    Contract,
    /// Guard mode saw a kernel write where it must not, or leave a host output unwritten. The
    /// context lives on.
    Guard,
    /// No variable has that name, or several have.
    UnknownVariable,
    /// The kernel's PTX shows that the launch would make an access that is out of bounds, misaligned
    /// or null, or would write to an input. Nothing was queued.
    Footprint,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, driver_code: None, message: message.into() }))
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `CUresult`, if the error came from the driver.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.driver_code
    }
}

#[cfg(feature = "runtime")]
impl Error {
    pub(crate) fn with_driver_code(mut self, code: Option<u32>) -> Self {
        self.0.driver_code = code;
        self
    }

    /// Puts what was being worked on in front of the message, unless that only noticed a fault.
    #[cold]
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        if self.0.kind != ErrorKind::Fault {
            self.0.message = format!("{subject}: {}", self.0.message);
        }
        self
    }
}

/// Shows the message as it is, so that `unwrap` and `main` print tables readably.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}
