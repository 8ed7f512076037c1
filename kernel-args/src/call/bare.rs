//! Tells an address among a call's plain values. Neither a scope nor the guard can follow one.

use super::args::Encoding;
use super::packed::{Call, Pointer};
use crate::Result;
use crate::driver::Current;
use crate::kernel::reach::Suspect;

/// No memory is outside these addresses.
pub(crate) const ADDRESSES: std::ops::Range<u64> = 1 << 26..1 << 57;

pub(crate) const BARE: &str = "it takes a bare address";

impl Call<'_> {
    #[inline]
    pub fn is_bare_address(
        &self,
        Suspect { offset, is_certain }: Suspect,
        current: Current<'_>,
    ) -> Result<bool> {
        let word = self.params[offset..].first_chunk().copied().map_or(0, u64::from_ne_bytes);
        // A builder that is launched again has its last addresses in place.
        let is_ours = |it: &Pointer<'_>| {
            (it.offset..it.offset + it.encoding.map_or(8, Encoding::bytes)).contains(&offset)
        };
        let may_be = if is_certain { word != 0 } else { ADDRESSES.contains(&word) };
        if !may_be || self.pointers.iter().any(is_ours) {
            return Ok(false);
        }
        Ok(is_certain || current.is_allocated(word)?)
    }
}
