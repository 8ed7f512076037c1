//! The parts of a file that could not be read.

use std::fmt;

/// A part of an [`Image`](super::Image) in a form that this crate cannot read, such as LTO IR.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UnreadEntry {
    pub(super) scope: Scope,
    pub(super) description: String,
}

/// What an [`UnreadEntry`] may hide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    /// Any kernel, for this compute capability if that is known.
    Code(Option<u32>),
    /// One kernel, in code that was otherwise read.
    Kernel(Box<[u8]>),
}

/// Says where the entry is and why it could not be read, in one line.
impl fmt::Display for UnreadEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
