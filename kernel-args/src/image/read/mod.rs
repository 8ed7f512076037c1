//! The readers, one per format. They trust no length or offset in a file.

mod contents;
mod cubin;
mod fatbin;
mod host;
mod lexer;
mod ptx;
mod unpack;

pub(super) use contents::{Contents, file};
#[cfg(feature = "runtime")]
pub(super) use ptx::without_bom;
