//! A stand-in for libcuda, as strict and as lazy as the driver's documentation allows.
//!
//! Device and pinned memory are heap blocks. A stream runs its work only when something waits for
//! it, so a missing wait gives a wrong result. A breach of the driver's contract panics, which
//! aborts the process at the call that made it. Stream capture is left to the tests on a real GPU.

#![allow(non_snake_case, reason = "the entry points have the driver's names")]

#[macro_use]
mod entry;

mod control;
mod device;
mod graph;
mod kernels;
mod launch;
mod memory;
#[cfg(feature = "current")]
mod pool;
mod report;
mod state;
mod stream;
mod work;
