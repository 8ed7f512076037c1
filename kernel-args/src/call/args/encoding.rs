//! What stands in the parameters for a buffer, where that is not its address.

use crate::driver::{Context, TiledDescriptor};
use crate::{Error, ErrorKind, Result};

/// A tiled map is encoded at launch, when the address of any kind of buffer is known.
#[derive(Debug)]
pub(crate) enum Encoding {
    Tiled {
        descriptor: TiledDescriptor,
        alignment: u64,
    },
    Raw([u8; 128]),
    /// The handle of a texture object.
    Texture(u64),
    /// Nothing: the address is in the table of a list, or in the code of the kernel.
    Listed,
}

impl Encoding {
    /// How many bytes of the parameters it writes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Tiled { .. } | Self::Raw(_) => 128,
            Self::Texture(_) => 8,
            Self::Listed => 0,
        }
    }

    #[inline(never)]
    pub fn write(&self, context: &Context, address: u64, out: &mut [u8]) -> Result<()> {
        let mut put = |bytes: &[u8]| out[..bytes.len()].copy_from_slice(bytes);
        match *self {
            Self::Raw(bytes) => {
                put(&bytes);
                Ok(())
            }
            Self::Texture(handle) => {
                put(&handle.to_ne_bytes());
                Ok(())
            }
            Self::Listed => Ok(()),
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
            Self::Tiled { ref descriptor, .. } => {
                descriptor.encode(context, address).map(|map| put(&map))
            }
        }
    }
}
