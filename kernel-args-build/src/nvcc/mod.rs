//! Finds nvcc and runs it: in parallel, and only when an input has changed.

mod cache;
mod find;
mod functions;
pub(crate) mod host;
pub(crate) mod instances;
mod jobs;
mod link;
mod plan;
mod preprocessed;
mod run;
mod symbols;
mod target;
mod toolchain;

pub(crate) use cache::{Cache, Entry, Store, hash};
pub(crate) use find::{Nvcc, release};
pub(crate) use functions::{DEVICE, kernel_definitions, kernels_with_defaults, library_bodies};
pub(crate) use host::Object;
pub(crate) use jobs::in_parallel;
pub(crate) use link::{Linked, link};
pub(crate) use preprocessed::{fingerprint, included_files};
pub(crate) use run::{Compiler, Options, UNIT, UTF_16, path_text, read_output, read_text};
pub(crate) use symbols::{Symbols, why_unlinked};
pub use target::Format;
pub(crate) use target::{Capability, Targets};
pub(crate) use toolchain::Toolchain;
