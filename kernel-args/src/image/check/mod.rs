//! The comparison of a layout with a kernel's parameters. It is all `const`, so that
//! `assert_signature!` and the checks at run time follow the same rules and use the same words.

mod arguments;
mod constant;
mod difference;
mod members;
mod offsets;
mod part;
mod spelling;
mod stale;
mod table;
mod text;
mod types;

pub(crate) use arguments::Arguments;
pub use constant::ConstSignature;
pub use offsets::{PORTABLE_ALIGN, lay_out};
pub(super) use stale::contradiction;
pub use table::columns;
pub(super) use table::compare;
pub use types::Known;
