//! The `cudaTextureObject_t` parameter.

use std::any::type_name;
use std::ffi::{c_int, c_uint};
use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::sys::CUarray_format::*;

use super::encoding::Encoding;
use super::pointer::In;
use super::source::{Place, Source};
use super::tensor_map::MapSource;
use crate::__private::{Found, Kind, Parts, Type};
use crate::driver::{DriverTexture, TextureDescriptor};
use crate::{Element, Error, ErrorKind, KernelParam, Result};

/// A `cudaTextureObject_t` parameter. It borrows the [`DeviceBuffer`](crate::DeviceBuffer) that it
/// reads, which is kept alive and ordered like that of any pointer argument.
///
/// ```no_run
/// # use kernel_args::{AddressMode, DeviceBuffer, Sampling, Texture};
/// # fn f(pixels: &DeviceBuffer<f32>) -> kernel_args::Result<()> {
/// let sampling = Sampling::new().interpolate().address_mode(AddressMode::Border);
/// let texture = Texture::pitched(pixels, [500, 300], 512, sampling)?;
/// # Ok(())
/// # }
/// ```
///
/// The driver's object is made once for each range and sampling, and lasts as long as the buffer,
/// so making the same texture for each launch is cheap. An element is a float, an `f16` or an
/// integer of up to 32 bits, or a vector or an array of two or four.
pub struct Texture<'a>(pub(crate) MapSource, PhantomData<&'a ()>);

/// How a pitched [`Texture`] is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Sampling {
    address_mode: AddressMode,
    interpolate: bool,
    normalized_coordinates: bool,
    normalized_values: bool,
}

/// What a coordinate outside a [`Texture`] reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texture repeats. This needs normalized coordinates.
    Wrap = 0,
    /// The nearest element.
    #[default]
    Clamp = 1,
    /// The texture repeats, mirrored. This needs normalized coordinates.
    Mirror = 2,
    /// Zero.
    Border = 3,
}

impl Sampling {
    /// The nearest element as it is, by coordinates that count elements and are clamped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what a coordinate outside the texture reads.
    pub fn address_mode(self, address_mode: AddressMode) -> Self {
        Self { address_mode, ..self }
    }

    /// Interpolates linearly between elements, which must be read as floats.
    pub fn interpolate(self) -> Self {
        Self { interpolate: true, ..self }
    }

    /// Makes coordinates run from 0 to 1.
    pub fn normalized_coordinates(self) -> Self {
        Self { normalized_coordinates: true, ..self }
    }

    /// Reads integers of 8 or 16 bits as floats from 0 to 1, or from -1 if they are signed.
    pub fn normalized_values(self) -> Self {
        Self { normalized_values: true, ..self }
    }
}

impl<'a> Texture<'a> {
    /// A texture of one dimension, for `tex1Dfetch`.
    ///
    /// # Errors
    ///
    /// If the memory is not a `DeviceBuffer`'s, is empty or too large, or does not start on the
    /// device's texture alignment, which a whole buffer does; or if no texture has such elements.
    pub fn linear<T: Element>(buffer: impl Into<In<'a, T>>) -> Result<Self> {
        let source = buffer.into().0;
        let extent = [source.bytes, 0, 0];
        Self::new::<T>(source, extent, Sampling::new())
    }

    /// A texture of `[width, height]` elements, for `tex2D`. Its rows start `pitch` elements apart.
    ///
    /// # Errors
    ///
    /// As for [`linear`](Self::linear); if the rows overlap or do not fit the buffer, or the pitch
    /// is not aligned as the device demands; or if the sampling does not suit the elements.
    pub fn pitched<T: Element>(
        buffer: impl Into<In<'a, T>>,
        [width, height]: [usize; 2],
        pitch: usize,
        sampling: Sampling,
    ) -> Result<Self> {
        let source = buffer.into().0;
        let len = source.bytes / size_of::<T>();
        if width == 0 || height == 0 || width > pitch {
            return Err(invalid(format!(
                "it has {height} rows of {width} elements, but needs at least one of 1 to the pitch, {pitch}"
            )));
        } else if pitch.checked_mul(height).is_none_or(|needed| needed > len) {
            return Err(invalid(format!(
                "{height} rows with a pitch of {pitch} do not fit a buffer of {len} elements"
            )));
        }
        Self::new::<T>(source, [width, height, pitch * size_of::<T>()], sampling)
    }

    fn new<T: Element>(
        source: Source<'static>,
        extent: [usize; 3],
        sampling: Sampling,
    ) -> Result<Self> {
        let (Place::Ours(region), 1..) = (&source.place, source.bytes) else {
            return Err(invalid(
                "it needs a `DeviceBuffer` or a view of one that is not empty".into(),
            ));
        };
        let descriptor = TextureDescriptor {
            address: region.address,
            extent,
            ..describe(&T::__TYPE, type_name::<T>(), sampling)?
        };
        let context = region.memory.context();
        let is_aligned = || match DriverTexture::alignments(context)? {
            [start, _] if !region.address.is_multiple_of(start as u64) => Err(invalid(format!(
                "it starts at {:#x}, but must be aligned to {start} bytes",
                region.address
            ))),
            [_, pitch] if !extent[2].is_multiple_of(pitch) => Err(invalid(format!(
                "its pitch is {} bytes, but must be a multiple of {pitch}",
                extent[2]
            ))),
            _ => Ok(()),
        };
        let handle = region.allocation.textures.get(context, descriptor, is_aligned)?;
        Ok(Self(MapSource { source, encoding: Encoding::Texture(handle) }, PhantomData))
    }
}

/// All of a descriptor but its memory.
fn describe(element: &Type, name: &str, sampling: Sampling) -> Result<TextureDescriptor> {
    let channel = if let Parts::Items(item) = element.parts { item } else { element };
    let format = match (channel.kind, element.size / channel.size) {
        (_, 3 | 5..) => None,
        (Kind::Float { bytes: 4 }, _) => Some(CU_AD_FORMAT_FLOAT),
        (Kind::Named("__half"), _) => Some(CU_AD_FORMAT_HALF),
        (Kind::Int { signed, bytes: bytes @ ..=4 }, _) => {
            let unsigned = [
                CU_AD_FORMAT_UNSIGNED_INT8,
                CU_AD_FORMAT_UNSIGNED_INT16,
                CU_AD_FORMAT_UNSIGNED_INT32,
            ];
            let with_sign =
                [CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT32];
            Some(if signed { with_sign } else { unsigned }[bytes.ilog2() as usize])
        }
        _ => None,
    };
    let Sampling { address_mode, interpolate, normalized_coordinates, normalized_values } =
        sampling;
    let is_integer = matches!(channel.kind, Kind::Int { .. });
    let reads_integers = is_integer && !normalized_values;
    let repeats = matches!(address_mode, AddressMode::Wrap | AddressMode::Mirror);
    let message = match format {
        None => format!("its element is `{name}`, but must be 1, 2 or 4 numbers of up to 32 bits"),
        _ if normalized_values && (!is_integer || channel.size > 2) => {
            format!("normalized values need integers of 8 or 16 bits, and its element is `{name}`")
        }
        _ if interpolate && reads_integers => {
            format!("interpolation needs floats or normalized values, and its element is `{name}`")
        }
        // The driver would clamp.
        _ if repeats && !normalized_coordinates => {
            format!("`{address_mode:?}` needs normalized coordinates")
        }
        Some(format) => {
            return Ok(TextureDescriptor {
                format: format as c_int,
                channels: (element.size / channel.size) as c_uint,
                address_mode: address_mode as c_int,
                interpolates: interpolate,
                reads_integers,
                normalized_coordinates,
                ..TextureDescriptor::default()
            });
        }
    };
    Err(invalid(message))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidValue, message).about("texture")
}

// SAFETY: it is one handle, and reports only its own source.
#[diagnostic::do_not_recommend]
unsafe impl KernelParam for Texture<'_> {
    const __KIND: Kind = u64::__KIND;
    const __TYPE: Type = Type { pointers: 1, ..u64::__TYPE };

    #[inline]
    fn __write(&self, _: &mut [u8]) {}

    #[inline]
    fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
        found(at, &mut self.0);
    }
}

impl fmt::Debug for Texture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture").field("bytes", &self.0.source.bytes).finish_non_exhaustive()
    }
}
