//! A call on its way to the driver.
//!
//! A *call* is one launch or library call, or the zeroing or copy of a buffer: its plain values as
//! bytes, and a list of its pointer arguments. [`route`] alone chooses where it goes, and
//! [`resolve`] alone gives its pointers their addresses. It is then *submitted* to a stream or a
//! capture, or recorded by the *scope* of a sequence. The invariant: wherever a call goes, it comes
//! after the earlier calls that it conflicts with, and its memory outlives it.

pub(crate) mod args;
mod bare;
mod buffers;
mod expand;
mod lend;
mod needs;
mod packed;
pub(crate) mod resolve;
pub(crate) mod route;
pub(crate) mod scope;
mod slice_uses;
mod submit;
mod trace;
mod variables;

pub use args::{
    AddressMode, In, InOut, Out, PointerList, Sampling, Scratch, TensorMap, Texture, tiled,
};

pub(crate) use bare::{ADDRESSES, BARE};
pub(crate) use needs::{InArena, Needs};
pub(crate) use packed::{Call, Callee, LauncherFacts, LibraryCall, Pointer, Site};
pub(crate) use slice_uses::{Afterwards, SliceUses};
pub(crate) use submit::Outputs;
pub(crate) use trace::Described;
pub(crate) use variables::Variables;
