//! Finds nvcc and runs it: in parallel, and only when an input has changed.

mod cache;
mod find;
mod jobs;
mod run;

pub(crate) use cache::Cache;
pub(crate) use find::Nvcc;
pub(crate) use jobs::in_parallel;
pub(crate) use run::{Compiler, Options, UNIT, path_text};
