//! What the runtime asks of the driver, seen through the double in `tests/double`.
//!
//! Each test runs itself again in a child process that has the double first on its library path.
//! `KERNEL_ARGS_TEST_WRAPPER` names a command to wrap that child in, such as valgrind.

#![cfg(target_os = "linux")]

mod harness;

mod auto_traits;
mod breaches;
mod bytes;
mod device_memory;
mod drops;
mod failures;
mod faults;
mod geometry;
mod host_allocator;
mod old_drivers;
mod sequences;
mod staging;
mod streams;
mod tiled;
mod warm_launches;
