//! The `CUtensorMap` parameter.

use std::fmt;
use std::marker::PhantomData;

use super::encoding::Encoding;
use super::pointer::{In, InOut};
use super::source::Source;
use super::tiled::Tiled;
use crate::__private::{Found, Kind, Type};
use crate::{Element, KernelParam, Result};

/// A `const __grid_constant__ CUtensorMap` parameter, which tells the GPU's copy engine (TMA) how a
/// buffer is cut into tiles. It borrows that buffer, which is kept alive and ordered like that of
/// any pointer argument.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// use kernel_args::tiled::Tiled;
///
/// // __global__ void load_tiles(const __grid_constant__ CUtensorMap matrix)
/// #[derive(KernelArgs)]
/// struct LoadTiles<'a> { matrix: TensorMap<'a> }
///
/// let (rows, columns) = (512, 256);
/// let matrix = runtime.zeros::<f32>(stream, rows * columns)?;
/// let tiles = Tiled::new([columns, rows], [32, 8]);
/// let args = LoadTiles { matrix: TensorMap::tiled(&matrix, &tiles)? };
/// # Ok(())
/// # }
/// ```
///
/// To pass a buffer both as a pointer and inside a map, see [`InOut::alias`]. Tensor maps need
/// compute capability 9.0 and a driver for CUDA 12.0.
pub struct TensorMap<'a>(pub(crate) MapSource, PhantomData<&'a mut ()>);

pub(crate) struct MapSource {
    pub source: Source<'static>,
    pub encoding: Encoding,
}

impl<'a> TensorMap<'a> {
    /// A map through which the kernel only loads from `buffer`.
    ///
    /// # Errors
    ///
    /// If `tiled` breaks one of the driver's rules, or reaches past the end of the buffer. The
    /// alignment of the buffer's start is checked at launch.
    pub fn tiled<T: Element>(buffer: impl Into<In<'a, T>>, tiled: &Tiled) -> Result<Self> {
        Self::encode::<T>(buffer.into().0, tiled)
    }

    /// A map through which the kernel also stores to `buffer`.
    ///
    /// # Errors
    ///
    /// As for [`tiled`](Self::tiled).
    pub fn tiled_mut<T: Element>(buffer: impl Into<InOut<'a, T>>, tiled: &Tiled) -> Result<Self> {
        Self::encode::<T>(buffer.into().0, tiled)
    }

    /// Adopts a map that was encoded elsewhere, and through which the kernel only loads. That it
    /// describes memory inside `buffer` is part of what a launch takes on trust.
    ///
    /// # Errors
    ///
    /// If the buffer is on the host.
    pub fn from_raw<T: Element>(buffer: impl Into<In<'a, T>>, map: [u8; 128]) -> Result<Self> {
        Self::adopt(buffer.into().0, map)
    }

    /// [`from_raw`](Self::from_raw) for a map through which the kernel also stores.
    ///
    /// # Errors
    ///
    /// If the buffer is on the host.
    pub fn from_raw_mut<T: Element>(
        buffer: impl Into<InOut<'a, T>>,
        map: [u8; 128],
    ) -> Result<Self> {
        Self::adopt(buffer.into().0, map)
    }

    fn encode<T: Element>(source: Source<'static>, tiled: &Tiled) -> Result<Self> {
        let encoding =
            tiled.encoding(&T::__TYPE, source.bytes).map_err(|error| error.about("tensor map"))?;
        Ok(Self(MapSource { source, encoding }, PhantomData))
    }

    fn adopt(source: Source<'static>, map: [u8; 128]) -> Result<Self> {
        source.require_device("a tensor map from raw bytes")?;
        Ok(Self(MapSource { source, encoding: Encoding::Raw(map) }, PhantomData))
    }
}

// SAFETY: it is one map, and reports only its own source.
#[diagnostic::do_not_recommend]
unsafe impl KernelParam for TensorMap<'_> {
    const __KIND: Kind = Kind::Named("CUtensorMap_st");
    /// CUDA 12 aligns it to 64. As a parameter it goes wherever the kernel has it.
    const __TYPE: Type = Type { pointers: 1, ..Type::new(128, 128, Self::__KIND) };

    #[inline]
    fn __write(&self, _: &mut [u8]) {}

    #[inline]
    fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
        found(at, &mut self.0);
    }
}

impl fmt::Debug for TensorMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TensorMap").field(&self.0.encoding).finish()
    }
}
