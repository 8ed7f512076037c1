//! Stand-ins for C++ types that have no Rust equivalent.

use std::fmt;
use std::hash::Hash;

use crate::layout::kind::Kind;
use crate::layout::param::{Parts, Type};
use crate::layout::{Element, KernelParam};

/// An empty C++ struct, such as a functor or a tag. It takes one byte, which is sent as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Empty;

// SAFETY: it has this layout on the device, and holds no pointer argument.
#[diagnostic::do_not_recommend]
unsafe impl KernelParam for Empty {
    const __KIND: Kind = Kind::Struct;
    const __TYPE: Type = Type {
        dense: false,
        parts: Parts::Members("Empty", &[]),
        ..Type::plain::<u8>(Self::__KIND)
    };

    #[inline]
    fn __write(&self, _out: &mut [u8]) {}
}

/// The bytes of any C type with this `sizeof` and `alignof`: a union, a struct with bit-fields, a
/// class that reuses its base's padding.
///
/// `ALIGN` is a power of two up to 16,384, and `SIZE` a multiple of it.
///
/// ```
/// use kernel_args::types::Opaque;
///
/// // union Word { float f; unsigned u; };
/// let word = Opaque::<4, 4>::new(1.5f32.to_le_bytes());
/// assert_eq!(align_of_val(&word), 4);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Opaque<const SIZE: usize, const ALIGN: usize>
where
    Align<ALIGN>: Alignment,
{
    align: [<Align<ALIGN> as Alignment>::Unit; 0],
    bytes: [u8; SIZE],
}

impl<const SIZE: usize, const ALIGN: usize> Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    /// A value with these bytes.
    pub const fn new(bytes: [u8; SIZE]) -> Self {
        Self { align: [], bytes }
    }

    /// The bytes.
    pub const fn as_bytes(&self) -> &[u8; SIZE] {
        &self.bytes
    }
}

// SAFETY: it has this layout on the device, and holds no pointer argument.
#[diagnostic::do_not_recommend]
unsafe impl<const SIZE: usize, const ALIGN: usize> KernelParam for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    const __KIND: Kind = Kind::Opaque;
    // Not dense only if `SIZE` is no multiple of `ALIGN`, which the derives report at the field.
    const __TYPE: Type =
        Type { dense: SIZE == size_of::<Self>(), ..Type::plain::<Self>(Self::__KIND) };

    #[inline]
    fn __write(&self, out: &mut [u8]) {
        out[..SIZE].copy_from_slice(&self.bytes);
    }
}

// SAFETY: Its size and alignment on the device are those on the host, and any bytes are valid.
#[diagnostic::do_not_recommend]
unsafe impl<const SIZE: usize, const ALIGN: usize> Element for Opaque<SIZE, ALIGN> where
    Align<ALIGN>: Alignment
{
}

// SAFETY: It is `repr(C)`, and holds only bytes.
#[cfg(feature = "runtime")]
unsafe impl<const SIZE: usize, const ALIGN: usize> cudarc::driver::DeviceRepr
    for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
}

// SAFETY: Any bytes are valid.
#[cfg(feature = "runtime")]
unsafe impl<const SIZE: usize, const ALIGN: usize> cudarc::driver::ValidAsZeroBits
    for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
}

impl<const SIZE: usize, const ALIGN: usize> From<[u8; SIZE]> for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn from(bytes: [u8; SIZE]) -> Self {
        Self::new(bytes)
    }
}

impl<const SIZE: usize, const ALIGN: usize> Default for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn default() -> Self {
        Self::new([0; SIZE])
    }
}

impl<const SIZE: usize, const ALIGN: usize> fmt::Debug for Opaque<SIZE, ALIGN>
where
    Align<ALIGN>: Alignment,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Opaque").field(&self.bytes).finish()
    }
}

/// An alignment as a type, since `repr(align)` takes no const parameter.
#[derive(Debug)]
pub struct Align<const N: usize>;

/// The alignments that a kernel parameter can have.
#[diagnostic::on_unimplemented(
    message = "the alignment of an `Opaque` must be a power of two, up to 16384",
    label = "use C's `alignof`"
)]
pub trait Alignment {
    /// A type with this alignment.
    type Unit: Copy + Eq + Hash + Send + Sync + 'static;
}

macro_rules! alignments {
    ($($align:literal)*) => {$(
        const _: () = {
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[repr(align($align))]
            pub struct Unit;

            #[diagnostic::do_not_recommend]
            impl Alignment for Align<$align> {
                type Unit = Unit;
            }
        };
    )*};
}

alignments!(1 2 4 8 16 32 64 128 256 512 1024 2048 4096 8192 16384);
