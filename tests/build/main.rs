//! `kernel-args-build`, used as a build script uses it.

mod bindings;
mod cargo;
mod contracts;
mod host_code;
mod images;
mod instances;
#[path = "../released/items.rs"]
mod items;
mod linking;
mod names;
mod options;
mod overrides;
mod probe;
mod project;
mod refusals;
mod upgrade;
