//! `kernel-args-build`, used as a build script uses it.

mod bindings;
mod cargo;
mod images;
mod options;
mod overrides;
mod project;
mod refusals;
