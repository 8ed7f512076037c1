//! The types of CUDA's headers, and stand-ins for C++ types that Rust cannot spell.
//!
//! A vector type has CUDA's name in camel case: `float4` is [`Float4`], `ulonglong2` is
//! [`ULongLong2`]. Each has CUDA's alignment, which an array of the same numbers lacks.

mod handle;
mod opaque;
mod plain;
mod vector;

pub use handle::{SurfaceObject, TextureObject};
pub use opaque::{Empty, Opaque};
pub use vector::*;
