//! Writes the Rust module for a file's kernels.

mod c_types;
mod cuda;
mod lower;
mod module;
mod names;
mod rules;
mod signature;
mod structs;
mod text;

pub(crate) use module::{Contents, generate};
pub(crate) use rules::{Role, Rules, Usage};
