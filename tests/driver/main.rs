//! What the runtime asks of the driver, seen through the fake driver in `tests/fake-driver`.
//!
//! Each test runs itself again in a child process that has the fake first on its library path.
//! `KERNEL_ARGS_TEST_WRAPPER` names a command to wrap that child in, such as valgrind.

#![cfg(target_os = "linux")]

mod harness;

/// Makes a test of each scenario, on every driver or on the one with pools.
macro_rules! scenarios {
    (with_pools: $($name:ident),* $(,)?) => {
        scenarios!([Current]: $($name),*);
    };
    ($($name:ident),* $(,)?) => {
        scenarios!([Current, WithoutPools, Old]: $($name),*);
    };
    ($drivers:tt: $($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn on_the_fake_driver() {
                use crate::harness::Driver::*;
                crate::harness::on(&$drivers, |driver| {
                    let runtime = kernel_args::Runtime::new(driver.ordinal()).unwrap();
                    super::$name(&crate::scenarios::rig::Rig::on(runtime));
                });
            }
        }
    )*};
}

#[path = "../scenarios/mod.rs"]
mod scenarios;

mod auto_traits;
mod binding;
mod breaches;
mod builder;
mod bytes;
mod capture_rules;
mod contracts;
mod cudarc_slices;
mod device_memory;
mod drops;
mod failures;
mod faults;
mod footprints;
mod geometry;
mod graph_rules;
mod guard;
mod host_allocator;
mod launch_log;
mod old_drivers;
mod pending;
mod pinned_frees;
mod planar;
mod reuse;
mod scopes;
mod sequences;
mod signatures;
mod staging;
mod statuses;
mod streams;
mod tiled;
mod warm_launches;
