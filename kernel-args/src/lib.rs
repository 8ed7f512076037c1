//! Launch CUDA kernels from Rust, with arguments that are checked against the real kernel.

// Lets the derives, which name `::kernel_args`, work inside this crate.
extern crate self as kernel_args;

mod error;
pub use error::{Error, ErrorKind, Result};

mod layout;
pub use layout::*;

#[doc(hidden)]
#[path = "features.rs"]
pub mod __features;

mod image;
#[allow(unused_imports)]
pub use image::*;
