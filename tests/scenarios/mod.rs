//! Tests that run both on the fake driver and on a GPU.
//!
//! A scenario is a function of a [`Rig`]. `tests/driver` and `tests/gpu` each include this folder,
//! and define the macro `scenarios!` that makes tests of such functions.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch is of a test kernel, in bounds")]

pub mod guard;
pub mod library;
pub mod rig;

mod builder;
mod capture;
mod captured_memory;
mod chunks;
mod contracts;
mod device_updates;
mod footprints;
mod growth;
mod launch_log;
mod launchers;
mod library_calls;
mod library_hazards;
mod listed_slices;
mod model;
mod outputs;
mod picture;
mod polling;
mod reach;
mod scopes;
mod stalls;
mod streams;
mod unseen;

use kernel_args::*;
use library::*;
use rig::*;
use support::kernels::*;
