//! The entry point: a context with its memory, and the images that are loaded in it.

mod builder;
mod by_name;
mod const_global;
mod global;
mod handle;
pub(crate) mod launcher;
mod library;
mod module;

pub use builder::RuntimeBuilder;
pub use const_global::ConstGlobal;
pub use global::Global;
pub use handle::{MemoryStats, Runtime, release_dropped};
pub use module::Module;
