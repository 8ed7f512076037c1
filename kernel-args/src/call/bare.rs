//! Tells an address among a call's plain values. Neither a scope nor the guard can follow one.

use super::args::Encoding;
use super::packed::{Call, Callee};
use crate::driver::Current;
use crate::kernel::reach::{Suspect, Typed};
use crate::{Layout, Result};

/// No memory is outside these addresses.
pub(crate) const ADDRESSES: std::ops::Range<u64> = 1 << 26..1 << 57;

pub(crate) const BARE: &str = "it takes a bare address";

impl Call<'_> {
    #[inline(always)]
    pub fn has_bare_address(&self, current: Current<'_>) -> Result<bool> {
        let suspects = match self.callee {
            Callee::Kernel(kernel, _) => &kernel.words().suspects,
            Callee::Library(library) => return self.has_bare_field(&library.layout, current),
            Callee::Zero | Callee::Copy => return Ok(false),
        };
        for &suspect in suspects {
            if self.is_bare_address(suspect, current)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn has_bare_field(&self, layout: &Layout, current: Current<'_>) -> Result<bool> {
        let mut is_bare = Ok(false);
        for param in layout.params().iter().filter(|it| it.may_be_bare_address()) {
            Typed::field((param, &param.offset())).suspects(&mut |suspect| {
                if let Ok(false) = is_bare {
                    is_bare = self.is_bare_address(suspect, current);
                }
            });
        }
        is_bare
    }

    #[inline(always)]
    fn is_bare_address(
        &self,
        Suspect { offset, is_certain }: Suspect,
        current: Current<'_>,
    ) -> Result<bool> {
        let word = self.params[offset..].first_chunk().copied().map_or(0, u64::from_ne_bytes);
        let may_be = if is_certain { word != 0 } else { ADDRESSES.contains(&word) };
        Ok(may_be && !self.has_pointer_at(offset) && (is_certain || current.is_allocated(word)?))
    }

    /// A builder that is launched again has its last addresses in place.
    #[inline(never)]
    fn has_pointer_at(&self, offset: usize) -> bool {
        self.pointers.iter().any(|it| {
            (it.offset..it.offset + it.encoding.map_or(8, Encoding::bytes)).contains(&offset)
        })
    }
}
