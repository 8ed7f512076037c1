//! The readers, one per format. They trust no length or offset in a file.

mod contents;
mod cubin;
mod detect;
mod fatbin;
mod host;
mod ptx;
mod unpack;

pub use contents::UnreadEntry;
pub use detect::extension_for;
#[cfg(feature = "runtime")]
pub(super) use ptx::without_bom;
pub(super) use {contents::Contents, contents::Scope, detect::file};
