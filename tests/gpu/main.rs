//! The runtime on a real GPU of compute capability 9.0 or later. `tests/bundle.sh` packs these.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch is of a test kernel, in bounds")]

mod arguments;
mod attributes;
mod capture;
mod drops;
mod faults;
mod host_memory;
mod load;
mod pending;
mod pools;
mod rig;
mod sequences;
mod streams;
mod tensor_maps;

use kernel_args::*;
use rig::*;
use support::kernels::*;
