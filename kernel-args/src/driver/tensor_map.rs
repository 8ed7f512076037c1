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
        self.mend(&mut map.0, context.limits.sm);
        Ok(map.0)
    }

    /// From Blackwell on, bit 85 lets the GPU assume 128 KiB of memory behind the address. Drivers
    /// before CUDA 13.2 set it for smaller tensors too, and the copy can then fault.
    fn mend(&self, map: &mut [u8; 128], sm: u32) {
        // Bytes count as elements in the first dimension, which errs on the safe side.
        let steps = self.shape.iter().zip([&1].into_iter().chain(&self.strides));
        let reach = |(&len, &stride): (&u64, &u64)| len.saturating_sub(1).saturating_mul(stride);
        let last = steps.take(self.rank as usize).map(reach).fold(0, u64::saturating_add);
        if sm >= 100 && last < (128 << 10) - 1 {
            map[85 / 8] &= !(1 << (85 % 8));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_tensor_on_blackwell_loses_bit_21_of_the_second_word() {
        let second_word = |rows, sm| {
            let (shape, strides) = ([64, rows, 9, 9, 9], [1024; 4]);
            let mut map = [0xff; 128];
            TiledDescriptor { rank: 2, shape, strides, ..Default::default() }.mend(&mut map, sm);
            u64::from_le_bytes(map.as_chunks().0[1])
        };
        assert_eq!(second_word(128, 100), !(1 << 21));
        assert_eq!([second_word(129, 100), second_word(128, 90)], [u64::MAX; 2]);
    }
}
