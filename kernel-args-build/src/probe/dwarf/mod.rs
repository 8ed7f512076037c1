//! C types from debug information, whether nvcc or the host's compiler has written it.

mod definitions;
mod reader;
mod tree;

pub(super) use reader::{Facts, Reader};
pub(super) use tree::{Entry, Id, Sections, Tree};
