//! Reads kernel signatures from cubins, fatbins and PTX, and checks layouts against them.

mod arch;
mod catalog;
mod check;
#[cfg(feature = "runtime")]
mod load;
mod names;
mod read;
mod signature;

pub use arch::Arch;
pub use catalog::{Image, UnreadEntry};
pub use check::ConstSignature;
pub use signature::{Signature, Slot};

#[cfg(feature = "runtime")]
pub(crate) use load::{Target, place, prepare};

/// What generated signatures are made of. Not part of the public API.
#[doc(hidden)]
pub mod __signature {
    pub use super::check::Known;
}
