//! Compiles CUDA sources in a build script, and generates typed
//! [`kernel-args`](kernel_args) bindings for their kernels. It needs nvcc, but no GPU.
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), kernel_args_build::Error> {
//!     kernel_args_build::Build::new().file("saxpy.cu").archs(["sm_80", "sm_90"]).compile()
//! }
//! ```
//!
//! Each file becomes a module, for `include!(concat!(env!("OUT_DIR"), "/saxpy.rs"))`. It holds the
//! image, a struct for each kernel, the types that those use, and a loader. The pages
//! `building` and `build_reference` of `kernel_args::guide` have the rest.
#![allow(clippy::needless_doctest_main)]
#![deny(unsafe_code)]

// A build goes through `nvcc`, `probe`, `model` and `emit`. `pipeline` drives it.
mod builder;
mod compile;
mod declarations;
mod emit;
mod error;
mod files;
mod model;
mod modules;
mod nvcc;
mod pipeline;
mod probe;
mod spelling;
mod state;
mod watch;

pub use builder::Build;
pub use error::Error;
// The command hides the same variables as bindings do.
pub use nvcc::Format;
#[doc(hidden)]
pub use spelling::is_from_toolkit as __is_from_toolkit;
