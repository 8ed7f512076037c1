//! Finds nvcc and runs it: in parallel, and only when an input has changed.

mod cache;
mod find;
mod functions;
pub(crate) mod imports;
pub(crate) mod instances;
mod jobs;
mod link;
mod preprocessed;
mod run;
mod target;
mod toolchain;

pub(crate) use cache::{Cache, Entry, Store};
pub(crate) use find::{Nvcc, release};
pub(crate) use functions::{DEVICE, kernel_definitions, library_bodies};
pub(crate) use jobs::in_parallel;
pub(crate) use link::link;
pub(crate) use preprocessed::included_files;
pub(crate) use run::{Compiler, Options, UNIT, path_text, read_output};
pub use target::Format;
pub(crate) use target::{Capability, Targets};
pub(crate) use toolchain::{Toolchain, folder_name};
