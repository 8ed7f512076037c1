//! A stand-in for libcuda, as strict and as lazy as the driver's documentation allows.
//!
//! Device and pinned memory are heap blocks. A stream runs its work only when something waits for
//! it, so a missing wait gives a wrong result. A breach of the driver's contract panics, which
//! aborts the process at the call that made it. A call that a capture forbids returns the driver's
//! status instead, and spoils the capture.
//!
//! Even copies from and to ordinary host memory are lazy, though real drivers are done with that
//! memory when they return. So synchronise the stream after cudarc's `clone_htod` and `clone_dtoh`,
//! before the host memory is used or dropped.

#![allow(non_snake_case, reason = "the entry points have the driver's names")]

#[macro_use]
mod entry;

mod capture;
mod control;
mod device;
mod device_updates;
mod executable;
mod gate;
mod graph;
mod kernels;
mod launch;
mod memory;
mod node_params;
#[cfg(feature = "current")]
mod pool;
mod reach;
mod read_back;
mod report;
mod state;
mod strays;
mod stream;
mod user_object;
mod virtual_memory;
mod work;
