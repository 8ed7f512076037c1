//! Texture and surface handles, which C declares as 64-bit integers.

use super::plain::plain;
use crate::layout::param::Parts;

/// `cudaTextureObject_t`: a handle from `cuTexObjectCreate`. It does not own the texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct TextureObject(pub u64);

/// `cudaSurfaceObject_t`: a handle from `cuSurfObjectCreate`. It does not own the surface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct SurfaceObject(pub u64);

plain!(TextureObject, u64::__KIND, Parts::None, [0]);
plain!(SurfaceObject, u64::__KIND, Parts::None, [0]);
