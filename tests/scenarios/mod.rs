//! Tests that run both on the fake driver and on a GPU.
//!
//! A scenario is a function of a [`Rig`]. `tests/driver` and `tests/gpu` each include this folder,
//! and define the macro `scenarios!` that makes tests of such functions.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch is of a test kernel, in bounds")]

pub mod rig;

mod capture;
mod model;
mod stalls;
mod streams;

use kernel_args::*;
use rig::*;
use support::kernels::*;
