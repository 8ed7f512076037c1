//! The runtime on a real GPU of compute capability 9.0 or later. `tests/bundle.sh` packs these.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each launch is of a test kernel, in bounds")]

/// Makes a test of each scenario, in both allocation modes or in the stream-ordered one.
macro_rules! scenarios {
    (with_pools: $($name:ident),* $(,)?) => {
        scenarios!([|test: fn(&Rig)| test(&Rig::new())]: $($name),*);
    };
    ($($name:ident),* $(,)?) => {
        scenarios!([in_both_modes]: $($name),*);
    };
    ([$runner:expr]: $($name:ident),*) => {$(
        mod $name {
            use crate::scenarios::rig::*;

            #[test]
            #[ignore = "needs a GPU"]
            fn on_the_gpu() {
                let run = $runner;
                run(super::$name);
            }
        }
    )*};
}

#[path = "../scenarios/mod.rs"]
mod scenarios;

mod arguments;
mod attributes;
mod builder;
mod contracts;
mod cublas;
mod device_updates;
mod drops;
mod faults;
mod footprints;
mod guard;
mod host_memory;
mod launch_log;
mod load;
mod overlap;
mod pending;
mod pools;
mod sequences;
mod streams;
mod tensor_maps;
mod textures;

use kernel_args::*;
use scenarios::rig::*;
use support::kernels::*;
