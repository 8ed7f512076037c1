//! Launch CUDA kernels from Rust, with arguments that are checked against the real kernel.
//!
//! - [`derive@KernelArgs`] turns a struct into a kernel's parameter list, with a constant
//!   [`Layout`].
//! - [`Image`] checks such a struct against a cubin, a fatbin or PTX, with no GPU and no toolkit.
//! - `Runtime` loads images and launches their kernels, on cudarc's contexts and streams.
//! - A launch is refused if the kernel's PTX shows that it would leave a buffer.
//! - A struct's attributes can state a [contract](Contract), which makes its launches safe.
//! - `Sequence` replays a loop of launches as a CUDA graph, with new arguments each time.
//!
//! The [`guide`] is the manual, with a page for each topic.
//!
//! ```no_run
//! # #[cfg(feature = "runtime")]
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use kernel_args::{In, InOut, KernelArgs, Runtime};
//!
//! // extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
//! #[derive(KernelArgs)]
//! #[kernel_args(threads = n)]
//! struct Saxpy<'a> {
//!     n: i32,
//!     a: f32,
//!     #[kernel_args(len = n)]
//!     x: In<'a, f32>,
//!     #[kernel_args(len = n)]
//!     y: InOut<'a, f32>,
//! }
//!
//! let runtime = Runtime::new(0)?;
//! let stream = runtime.context().new_stream()?;
//! let module = runtime.load(&std::fs::read("saxpy.cubin")?)?;
//! // SAFETY: the kernel touches the first `n` elements of `x` and `y`, and writes only `y`.
//! let saxpy = unsafe { module.kernel::<Saxpy>("saxpy")?.trust() };
//!
//! let (x, mut y) = (vec![1.0; 1000], vec![3.0; 1000]);
//! let args = Saxpy { n: 1000, a: 2.0, x: (&x).into(), y: (&mut y).into() };
//! saxpy.launch(&stream, args)?;
//! assert_eq!(y[0], 5.0);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "runtime"))]
//! # fn main() {}
//! ```
//!
//! # Features
//!
//! - `runtime` (default): everything that needs a driver. Without it, cudarc is not built.
//! - `half`: `half::f16` and `half::bf16` as parameters and elements.
//! - `float8`: the types of the `float8` crate, likewise.

#![deny(missing_debug_implementations)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Lets the derives, which name `::kernel_args`, work inside this crate.
extern crate self as kernel_args;

// The guide's examples need cuBLAS and `kernel-args-build`, so `tests/support/docs.rs` tests them.
#[cfg(all(doc, not(doctest)))]
pub mod guide;

mod error;
mod image;
mod layout;
mod ptx;

pub use error::{Error, ErrorKind, Result};
pub use image::*;
pub use layout::*;

#[doc(hidden)]
#[path = "v1.rs"]
pub mod __v1;

#[cfg(feature = "runtime")]
mod call;
#[cfg(feature = "runtime")]
mod check;
#[cfg(feature = "runtime")]
mod driver;
#[cfg(feature = "runtime")]
mod kernel;
#[cfg(feature = "runtime")]
mod memory;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(feature = "runtime")]
mod sequence;

// By name, since rustdoc gives no feature badge to what a glob exports.
#[cfg(feature = "runtime")]
pub use {
    call::{
        AddressMode, In, InOut, Out, PointerList, Sampling, Scratch, TensorMap, Texture, tiled,
    },
    cudarc,
    kernel::{Function, Kernel, KernelAttributes, Launch, LaunchBuilder, Pending, SafeKernel},
    memory::{
        AllocationMode, DeviceBuffer, DeviceView, DeviceViewMut, Fallback, HostAllocator,
        HostAllocatorBuilder, PinnedBuffer,
    },
    runtime::{ConstGlobal, Global, MemoryStats, Module, Runtime, RuntimeBuilder, release_dropped},
    sequence::{Cut, Run, Sequence, SequenceStats},
};
