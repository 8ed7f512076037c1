//! CUDA's vector types.

use std::ffi::{c_long, c_ulong};

use static_assertions::assert_eq_size;

use super::plain::plain;
use crate::layout::kind::Kind;
use crate::layout::param::Parts;

macro_rules! vector {
    ($(#[$attr:meta])* $name:ident, $cuda:expr, [$item:ty; $len:literal], $($field:ident)*) => {
        #[doc = concat!("CUDA's `", $cuda, "`.")]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        $(#[$attr])*
        pub struct $name {
            $(#[doc = concat!("The `", stringify!($field), "` component.")] pub $field: $item,)*
        }

        impl $name {
            /// A vector of these components.
            #[inline]
            pub const fn new($($field: $item),*) -> Self {
                Self { $($field),* }
            }
        }

        impl From<[$item; $len]> for $name {
            #[inline]
            fn from([$($field),*]: [$item; $len]) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$name> for [$item; $len] {
            #[inline]
            fn from(vector: $name) -> Self {
                [$(vector.$field),*]
            }
        }

        assert_eq_size!($name, [$item; $len]);
        plain!($name, Kind::Named($cuda), Parts::Items(&<$item>::__TYPE), [$($field)*]);
    };
}

/// One to four components. Two and four have an alignment of their own, which follows the name.
/// Four 64-bit components also come with the alignment in their name.
macro_rules! family {
    (
        #[$derive:meta] $cuda:literal, $item:ty:
        $one:ident, $two:ident $align2:literal, $three:ident, $four:ident $align4:literal
        $(, $four16:ident, $four32:ident)?
    ) => {
        vector!(#[$derive] $one, concat!($cuda, 1), [$item; 1], x);
        vector!(#[$derive] #[repr(align($align2))] $two, concat!($cuda, 2), [$item; 2], x y);
        vector!(#[$derive] $three, concat!($cuda, 3), [$item; 3], x y z);
        vector!(#[$derive] #[repr(align($align4))] $four, concat!($cuda, 4), [$item; 4], x y z w);
        $(
            vector!(#[$derive] #[repr(align(16))] $four16, concat!($cuda, "4_16a"), [$item; 4], x y z w);
            vector!(#[$derive] #[repr(align(32))] $four32, concat!($cuda, "4_32a"), [$item; 4], x y z w);
        )?
    };
}

macro_rules! integers {
    ($($row:tt)*) => { family!(#[derive(Default, Eq, Hash)] $($row)*); };
}

integers!("char", i8: Char1, Char2 2, Char3, Char4 4);
integers!("uchar", u8: UChar1, UChar2 2, UChar3, UChar4 4);
integers!("short", i16: Short1, Short2 4, Short3, Short4 8);
integers!("ushort", u16: UShort1, UShort2 4, UShort3, UShort4 8);
integers!("int", i32: Int1, Int2 8, Int3, Int4 16);
integers!("uint", u32: UInt1, UInt2 8, UInt3, UInt4 16);
integers!("longlong", i64:
    LongLong1, LongLong2 16, LongLong3, LongLong4 16, LongLong4_16a, LongLong4_32a);
integers!("ulonglong", u64:
    ULongLong1, ULongLong2 16, ULongLong3, ULongLong4 16, ULongLong4_16a, ULongLong4_32a);
family!(#[derive(Default)] "float", f32: Float1, Float2 8, Float3, Float4 16);
family!(#[derive(Default)] "double", f64:
    Double1, Double2 16, Double3, Double4 16, Double4_16a, Double4_32a);

// `long` follows the host's C compiler. Where it has 32 bits, `long4_32a` is half padding.
#[cfg(all(target_pointer_width = "64", not(windows)))]
integers!("long", c_long: Long1, Long2 16, Long3, Long4 16, Long4_16a, Long4_32a);
#[cfg(all(target_pointer_width = "64", not(windows)))]
integers!("ulong", c_ulong: ULong1, ULong2 16, ULong3, ULong4 16, ULong4_16a, ULong4_32a);
#[cfg(any(not(target_pointer_width = "64"), windows))]
integers!("long", c_long: Long1, Long2 8, Long3, Long4 16);
#[cfg(any(not(target_pointer_width = "64"), windows))]
integers!("ulong", c_ulong: ULong1, ULong2 8, ULong3, ULong4 16);

vector!(#[derive(Eq, Hash)] Dim3, "dim3", [u32; 3], x y z);

/// One in each dimension, as in CUDA.
impl Default for Dim3 {
    fn default() -> Self {
        Self::new(1, 1, 1)
    }
}

macro_rules! narrow {
    ($($feature:literal, $name:ident $align:literal, $cuda:literal, $array:tt, $($field:ident)*;)*) => {$(
        #[cfg(feature = $feature)]
        vector!(
            // Rustdoc takes the feature badge from the item, and not from the macro's call.
            #[cfg(feature = $feature)] #[derive(Default)] #[repr(align($align))]
            $name, $cuda, $array, $($field)*
        );
    )*};
}

narrow! {
    "half", Half2 4, "__half2", [half::f16; 2], x y;
    "half", BFloat162 4, "__nv_bfloat162", [half::bf16; 2], x y;
    "float8", Fp8x2E4M3 2, "__nv_fp8x2_e4m3", [float8::F8E4M3; 2], x y;
    "float8", Fp8x2E5M2 2, "__nv_fp8x2_e5m2", [float8::F8E5M2; 2], x y;
    "float8", Fp8x4E4M3 4, "__nv_fp8x4_e4m3", [float8::F8E4M3; 4], x y z w;
    "float8", Fp8x4E5M2 4, "__nv_fp8x4_e5m2", [float8::F8E5M2; 4], x y z w;
}
