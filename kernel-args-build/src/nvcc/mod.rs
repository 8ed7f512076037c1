//! Finds nvcc and runs it: in parallel, and only when an input has changed.

mod cache;
mod find;
mod functions;
mod jobs;
mod preprocessed;
mod run;

pub(crate) use cache::{Cache, Entry, Store};
pub(crate) use find::{Nvcc, release};
pub(crate) use functions::{DEVICE, kernel_definitions, library_bodies};
pub(crate) use jobs::in_parallel;
pub(crate) use preprocessed::{included_files, users_lines};
pub(crate) use run::{Compiler, Options, UNIT, path_text, read_output};
