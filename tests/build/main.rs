//! `kernel-args-build`, used as a build script uses it.

mod bindings;
mod cargo;
mod contracts;
mod declarations;
mod defaults;
mod freshness;
mod host_code;
mod images;
mod instances;
mod linking;
mod names;
mod options;
mod overrides;
mod probe;
mod project;
mod refusals;
