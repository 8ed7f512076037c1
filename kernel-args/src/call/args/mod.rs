//! The arguments that get their bytes only at launch: pointers, lists of them, tensor maps and
//! textures.

mod cudarc_slice;
mod encoding;
mod list;
mod pointer;
mod source;
mod tensor_map;
mod texture;
pub mod tiled;
mod untyped;
mod view_layout;

pub use list::PointerList;
pub use pointer::{In, InOut, Out, Scratch};
pub use tensor_map::TensorMap;
pub use texture::{AddressMode, Sampling, Texture};

pub(crate) use cudarc_slice::CudarcSlice;
pub(crate) use encoding::Encoding;
pub(crate) use source::{Direction, Place, Source};
pub(crate) use tensor_map::MapSource;
pub(crate) use view_layout::ViewLayout;
