//! The one error type of the crate.

use std::path::Path;
use std::{fmt, io};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why kernels could not be compiled or bound, as a message to act on.
///
/// `Debug` shows the same text as `Display`, so a build script can return it from `main`.
///
/// ```
/// let error = kernel_args_build::Build::new().file("missing.cu").bindings().unwrap_err();
/// assert!(error.to_string().starts_with("missing.cu: "));
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { message: message.as_ref().lines().map(printable).collect::<Vec<_>>().join("\n") }
    }

    /// Puts what was being worked on in front of the message.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(format!("{subject}: {self}"))
    }

    /// For `map_err` on a file operation.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::new(format!("{}: {error}", path.display()))
    }
}

/// Shows the message as it is, so that `?` in a build script prints nvcc's lines readably.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// One line of text that cannot steer a terminal, end a comment or start a cargo directive.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| match c {
        ' '..='~' => c.to_string(),
        '\t' => " ".to_owned(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::error::Error::new(format!($($message)*)))
    };
}
pub(crate) use bail;
