//! The arguments that get their bytes only at launch: pointers and tensor maps.

mod cudarc_slice;
mod encoding;
mod for_cudarc;
mod pointer;
mod source;
mod tensor_map;
pub mod tiled;

pub use pointer::{In, InOut, Out, Scratch};
pub use tensor_map::TensorMap;

pub(crate) use cudarc_slice::{CudarcSlice, duplicate};
pub(crate) use encoding::Encoding;
pub(crate) use source::{Direction, Place, Source};
pub(crate) use tensor_map::MapSource;
