//! Texture objects over linear memory.

use std::ffi::{c_int, c_uint};
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::*;

use super::api::call;
use super::context::{Context, Current};
use super::relaxed::Relaxed;
use super::release::Release;
use crate::Result;

// From `CUresourcetype`.
const LINEAR: c_int = 2;
const PITCH_2D: c_int = 3;
// The `CU_TRSF_` flags.
const READ_AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;

/// All that `cuTexObjectCreate` is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TextureDescriptor {
    pub address: u64,
    /// A `CUarray_format`.
    pub format: c_int,
    pub channels: c_uint,
    /// The bytes of a linear texture and two zeros, or else the width, the height and the bytes
    /// from row to row.
    pub extent: [usize; 3],
    /// A `CUaddress_mode`.
    pub address_mode: c_int,
    pub interpolates: bool,
    pub reads_integers: bool,
    pub normalized_coordinates: bool,
}

/// `CUDA_RESOURCE_DESC`, whose union has 128 bytes.
#[repr(C)]
struct Resource {
    kind: c_int,
    address: u64,
    format: c_int,
    channels: c_uint,
    extent: [usize; 3],
    unused: [u64; 11],
    flags: c_uint,
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
struct Sampler {
    address_modes: [c_int; 3],
    filter_mode: c_int,
    flags: c_uint,
    /// Anisotropy, mipmaps, the border's colour, and reserved words.
    unused: [c_int; 21],
}

/// A texture object. It is destroyed some time after it is dropped.
pub(crate) struct DriverTexture {
    pub handle: u64,
    _release: Release,
}

impl DriverTexture {
    pub fn new(current: Current<'_>, _: &Relaxed, from: &TextureDescriptor) -> Result<Self> {
        let TextureDescriptor { address, format, channels, extent, .. } = *from;
        let kind = if extent[1] == 0 { LINEAR } else { PITCH_2D };
        let resource =
            Resource { kind, address, format, channels, extent, unused: [0; 11], flags: 0 };
        let sampler = Sampler {
            address_modes: [from.address_mode; 3],
            filter_mode: from.interpolates.into(),
            flags: (READ_AS_INTEGER * c_uint::from(from.reads_integers))
                | (NORMALIZED_COORDINATES * c_uint::from(from.normalized_coordinates)),
            unused: [0; 21],
        };
        let mut handle = 0;
        // SAFETY: the two structs are laid out as cuda.h has them, and the address is only stored.
        unsafe {
            call! { current, cuTexObjectCreate(
                &mut handle, (&raw const resource).cast(), (&raw const sampler).cast(), ptr::null()
            ) }
        }?;
        // SAFETY: the handle is destroyed once, and its owner outlives the kernels that use it.
        let destroy =
            move |current: Current<'_>| unsafe { call!(current, cuTexObjectDestroy(handle)) };
        Ok(Self { handle, _release: Release::new(current, destroy) })
    }

    /// What the start of a texture and the pitch of its rows must be multiples of.
    pub fn alignments(context: &Context) -> Result<[usize; 2]> {
        let [start, pitch] =
            [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT]
                .map(|id| context.device_attribute(id as c_int));
        Ok([start?, pitch?])
    }
}

#[cfg(target_pointer_width = "64")]
const _: () = {
    use cudarc::driver::sys::{CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC};
    assert!(size_of::<Resource>() == size_of::<CUDA_RESOURCE_DESC>());
    assert!(size_of::<Sampler>() == size_of::<CUDA_TEXTURE_DESC>());
};
