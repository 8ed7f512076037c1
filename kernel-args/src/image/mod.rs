//! Reads kernel signatures from cubins, fatbins and PTX, and checks layouts against them.

#![cfg_attr(not(test), forbid(unsafe_code))]

mod arch;
mod bodies;
mod catalog;
pub(crate) mod check;
#[cfg(feature = "runtime")]
mod load;
mod names;
mod read;
mod signature;
mod source;
mod variable;

pub use arch::Arch;
pub use catalog::Image;
pub use check::ConstSignature;
pub use read::UnreadEntry;
pub use signature::{Signature, Slot};
pub use variable::{MemorySpace, Variable};

#[cfg(feature = "runtime")]
pub(crate) use load::{Parameters, Target, nul_ended, prepare};

/// What `kernel-args-build` of the same version shares with this crate. Not part of the public API.
#[doc(hidden)]
pub mod __build {
    pub use super::check::{PORTABLE_ALIGN, columns, lay_out};
    pub use super::names::{CUDA_TYPES, Leaf, abbreviates, declaration, without_tags};
    pub use super::read::extension_for;
}
