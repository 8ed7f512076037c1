//! The bytes of a tensor map.

use crate::driver::{Context, TiledDescriptor};
use crate::{Error, ErrorKind, Result};

/// A tiled map is encoded at launch, when the address of any kind of buffer is known.
#[derive(Debug)]
pub(crate) enum Encoding {
    Tiled { descriptor: TiledDescriptor, alignment: u64 },
    Raw([u8; 128]),
}

impl Encoding {
    #[inline(never)]
    pub fn encode(&self, context: &Context, address: u64) -> Result<[u8; 128]> {
        match *self {
            Self::Raw(bytes) => Ok(bytes),
            Self::Tiled { .. } if !context.limits.is_hopper_or_later() => {
                let message = format!(
                    "a tensor map needs sm_90 or later, and the device is sm_{}",
                    context.limits.sm
                );
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            Self::Tiled { alignment, .. } if !address.is_multiple_of(alignment) => {
                let message = format!(
                    "the tensor starts at {address:#x}, but must be aligned to {alignment} bytes"
                );
                Err(Error::new(ErrorKind::InvalidValue, message))
            }
            Self::Tiled { ref descriptor, .. } => descriptor.encode(context, address),
        }
    }
}
