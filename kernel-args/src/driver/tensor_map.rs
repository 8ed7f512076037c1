//! The driver's encoder of tiled tensor maps.

use std::ffi::c_int;

use super::api::call;
use super::context::Context;
use crate::Result;

/// The arguments of `cuTensorMapEncodeTiled`, all but the address.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TiledDescriptor {
    pub data_type: c_int,
    pub rank: u32,
    pub shape: [u64; 5],
    pub strides: [u64; 4],
    pub tile: [u32; 5],
    pub steps: [u32; 5],
    pub interleave: c_int,
    pub swizzle: c_int,
    pub l2_promotion: c_int,
    pub fill: c_int,
}

impl TiledDescriptor {
    pub fn encode(&self, context: &Context, address: u64) -> Result<[u8; 128]> {
        #[repr(C, align(128))]
        struct Map([u8; 128]);
        let mut map = Map([0; 128]);
        // SAFETY: the map is aligned as the call demands, each array holds the largest rank, and
        // the device address is only stored.
        unsafe {
            call! { context, cuTensorMapEncodeTiled(
                (&raw mut map).cast(), self.data_type, self.rank.min(5), address,
                self.shape.as_ptr(), self.strides.as_ptr(), self.tile.as_ptr(), self.steps.as_ptr(),
                self.interleave, self.swizzle, self.l2_promotion, self.fill,
            ) }
        }?;
        Ok(map.0)
    }
}
