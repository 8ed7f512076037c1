//! Describes how a [`TensorMap`](crate::TensorMap) cuts a tensor into tiles.

use std::ffi::c_int;

use super::encoding::Encoding;
use crate::__private::{Kind, Type};
use crate::driver::TiledDescriptor;
use crate::{Error, ErrorKind, Result};

const MOST_DIMENSIONS: usize = 5;

/// How channels are interleaved in global memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interleave {
    /// Not at all.
    #[default]
    None,
    /// In groups of 16 bytes.
    Bytes16,
    /// In groups of 32 bytes.
    Bytes32,
}

/// The span over which a tile's 16-byte chunks are shuffled across shared memory banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// No shuffling.
    #[default]
    None,
    /// 32 bytes.
    Bytes32,
    /// 64 bytes.
    Bytes64,
    /// 128 bytes.
    Bytes128,
}

/// The size in which the L2 cache fetches the tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum L2Promotion {
    /// As requested.
    #[default]
    None,
    /// 64 bytes.
    Bytes64,
    /// 128 bytes.
    Bytes128,
    /// 256 bytes.
    Bytes256,
}

/// The shape of a tensor and of its tiles. As in CUDA, the innermost dimension comes first.
///
/// ```
/// # use kernel_args::TensorMap;
/// # use kernel_args::tiled::{Swizzle, Tiled};
/// let (rows, columns) = (512, 256);
/// let tiles = Tiled::new([columns, rows], [32, 8]).swizzle(Swizzle::Bytes128);
/// let matrix = vec![0f32; rows * columns];
/// let map = TensorMap::tiled(&matrix, &tiles)?;
/// # Ok::<(), kernel_args::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Tiled {
    shape: Dimensions,
    tile: Dimensions,
    strides: Option<Dimensions>,
    steps: Option<Dimensions>,
    interleave: Interleave,
    swizzle: Swizzle,
    l2_promotion: L2Promotion,
    nan_fill: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Dimensions([u64; MOST_DIMENSIONS], usize);

impl Dimensions {
    fn new<const N: usize>(values: [usize; N]) -> Self {
        const { assert!(N <= MOST_DIMENSIONS, "a tensor map has five dimensions at most") };
        Self(std::array::from_fn(|index| values.get(index).map_or(0, |&value| value as u64)), N)
    }

    fn get(&self) -> &[u64] {
        &self.0[..self.1]
    }

    fn check(&self, what: &str, count: usize, most: u64) -> Result<()> {
        rule(self.1 == count, || {
            format!("there are {} values of `{what}`, but there must be {count}", self.1)
        })?;
        self.get().iter().enumerate().try_for_each(|(index, &value)| {
            rule((1..=most).contains(&value), || {
                format!("`{what}[{index}]` is {value}, but must be from 1 to {most}")
            })
        })
    }
}

fn rule(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidValue, message())) }
}

impl Tiled {
    /// A dense tensor of `shape` elements, copied in tiles of `tile` elements.
    pub fn new<const RANK: usize>(shape: [usize; RANK], tile: [usize; RANK]) -> Self {
        const { assert!(RANK > 0, "a tensor map has one dimension at least") };
        Self {
            shape: Dimensions::new(shape),
            tile: Dimensions::new(tile),
            strides: None,
            steps: None,
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            l2_promotion: L2Promotion::None,
            nan_fill: false,
        }
    }

    /// Sets the distance in bytes between neighbours in each dimension but the innermost.
    pub fn strides<const N: usize>(self, bytes: [usize; N]) -> Self {
        Self { strides: Some(Dimensions::new(bytes)), ..self }
    }

    /// Takes only every n-th element of a tile, with one n for each dimension.
    pub fn steps<const RANK: usize>(self, steps: [usize; RANK]) -> Self {
        Self { steps: Some(Dimensions::new(steps)), ..self }
    }

    /// Sets the interleave, which needs three dimensions or more. The hardware then counts
    /// `shape[0]` in groups of that many bytes and not in elements, so set the
    /// [strides](Self::strides) to match.
    pub fn interleave(self, interleave: Interleave) -> Self {
        Self { interleave, ..self }
    }

    /// Sets the swizzle.
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// Sets the L2 promotion.
    pub fn l2_promotion(self, l2_promotion: L2Promotion) -> Self {
        Self { l2_promotion, ..self }
    }

    /// Fills what lies outside a floating-point tensor with NaN, not with zero.
    pub fn nan_fill(self) -> Self {
        Self { nan_fill: true, ..self }
    }

    /// Checks each rule, since the driver has one error code for all and never sees the length.
    pub(super) fn encoding(&self, element: &Type, buffer_bytes: usize) -> Result<Encoding> {
        let (rank, size) = (self.shape.1, element.size as u64);
        let data_type = data_type(element)?;
        let alignment = if self.interleave == Interleave::Bytes32 { 32 } else { 16 };
        rule(data_type >= DataType::F16 || !self.nan_fill, || {
            "NaN fill needs floating-point elements of 16 bits or more".into()
        })?;

        self.shape.check("shape", rank, 1 << 31)?;
        self.tile.check("tile", rank, 256)?;
        let steps = self.steps.unwrap_or(Dimensions([1; MOST_DIMENSIONS], rank));
        steps.check("steps", rank, 8)?;
        self.check_tile(self.tile.0[0] * size)?;

        let strides = self.strides.unwrap_or_else(|| self.dense_strides(size));
        strides.check("strides", rank - 1, (1 << 40) - 1)?;
        // With an interleave, the hardware counts the innermost dimension in whole groups.
        let unit = if self.interleave == Interleave::None { size } else { alignment };
        let mut extent = u128::from(self.shape.0[0] * unit);
        for (index, (&stride, &length)) in strides.get().iter().zip(&self.shape.0[1..]).enumerate()
        {
            rule(stride.is_multiple_of(alignment), || {
                format!(
                    "`strides[{index}]` is {stride} bytes, but must be a multiple of {alignment}"
                )
            })?;
            extent += u128::from(length - 1) * u128::from(stride);
        }
        rule(extent <= buffer_bytes as u128, || {
            format!("the tensor spans {extent} bytes, but the buffer has {buffer_bytes}")
        })?;

        let descriptor = TiledDescriptor {
            data_type: data_type as c_int,
            rank: rank as u32,
            shape: self.shape.0,
            strides: std::array::from_fn(|index| strides.0[index]),
            tile: self.tile.0.map(|side| side as u32),
            steps: steps.0.map(|step| step as u32),
            interleave: self.interleave as c_int,
            swizzle: self.swizzle as c_int,
            l2_promotion: self.l2_promotion as c_int,
            fill: self.nan_fill.into(),
        };
        Ok(Encoding::Tiled { descriptor, alignment })
    }

    fn dense_strides(&self, element_size: u64) -> Dimensions {
        let mut stride = element_size;
        let next = |length: u64| {
            stride = stride.saturating_mul(length);
            stride
        };
        Dimensions(self.shape.0.map(next), self.shape.1 - 1)
    }

    fn check_tile(&self, inner: u64) -> Result<()> {
        let (rank, swizzle) = (self.shape.1, self.swizzle);
        // Documented only without an interleave, but the driver demands it with one too.
        rule(inner.is_multiple_of(16), || {
            format!("`tile[0]` spans {inner} bytes, but must span a multiple of 16")
        })?;
        if self.interleave != Interleave::None {
            rule(rank >= 3, || {
                format!("the tensor has {rank} dimensions, but an interleave needs 3 or more")
            })?;
            return rule(
                self.interleave != Interleave::Bytes32 || swizzle == Swizzle::Bytes32,
                || {
                    format!(
                        "the swizzle is `{swizzle:?}`, but an interleave of 32 bytes needs `Bytes32`"
                    )
                },
            );
        }
        let span = 16 << swizzle as u32;
        rule(swizzle == Swizzle::None || inner <= span, || {
            format!("`tile[0]` spans {inner} bytes, but the swizzle allows {span}")
        })
    }
}

/// `CUtensorMapDataType`, in its order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum DataType {
    U8,
    U16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    Bf16,
}

/// Types that a tensor map lacks move as plain bits.
fn data_type(element: &Type) -> Result<DataType> {
    Ok(match (element.kind, element.size) {
        (Kind::Int { signed: true, .. }, 4) => DataType::I32,
        (Kind::Int { signed: true, .. }, 8) => DataType::I64,
        (Kind::Named("__half"), _) => DataType::F16,
        (Kind::Float { .. }, 4) => DataType::F32,
        (Kind::Float { .. }, 8) => DataType::F64,
        (Kind::Named("__nv_bfloat16"), _) => DataType::Bf16,
        (_, 1) => DataType::U8,
        (_, 2) => DataType::U16,
        (_, 4) => DataType::U32,
        (_, 8) => DataType::U64,
        (_, size) => {
            let message = format!("an element has {size} bytes, but must have 1, 2, 4 or 8");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
    })
}
