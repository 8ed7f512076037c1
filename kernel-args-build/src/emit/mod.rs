//! Writes the Rust module for a file's kernels and launchers.

mod abi;
mod c_types;
mod contracts;
mod cuda;
mod defaults;
mod globals;
mod launchers;
mod loader;
mod lower;
mod module;
mod names;
mod naming;
mod outline;
mod patterns;
mod rules;
mod rust_type;
mod signature;
mod structs;
mod text;

pub(crate) use loader::Embedded;
pub(crate) use module::{Contents, generate};
pub(crate) use patterns::fits;
pub(crate) use rules::{Role, Rules, Usage};
