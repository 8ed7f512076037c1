//! From sources to images: the real build with its probes, and the link of relocatable code.

mod imports;
mod instances;
mod link;
mod source;
mod toolchain;

pub(crate) use imports::why_unlinked;
pub(crate) use link::link;
pub(crate) use source::{Compiled, compile};
pub(crate) use toolchain::Toolchain;
