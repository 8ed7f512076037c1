//! The types that hold no other type: the fundamental ones, and the one list of CUDA's.

use std::ffi::c_long;

use crate::__private::{Constness, Kind};

/// A type with its `Kind`, and that of a pointer to it. A `Kind` refers to its pointee for
/// `'static`, so the types that can be pointed to come from tables. They reach as deep as
/// `float**`.
#[derive(Debug)]
pub struct Leaf {
    /// The mangled code of a fundamental type, or the C++ name of one of CUDA's.
    pub name: &'static str,
    /// If the Rust type needs a feature of this crate, the feature and the type's path.
    pub optional: Option<(&'static str, &'static str)>,
    pub(super) kind: &'static Kind,
    pub(super) pointer: Kind,
}

impl Leaf {
    pub(super) const CLASS: &Self = &Self::new("", &Kind::Struct);
    pub(super) const UNKNOWN: &Self = &Self::new("", &Kind::Opaque);

    const fn new(name: &'static str, kind: &'static Kind) -> Self {
        let pointer = Kind::Pointer { constness: Constness::Either, pointee: kind };
        Self { name, optional: None, kind, pointer }
    }
}

const fn int(signed: bool, bytes: usize) -> Kind {
    Kind::Int { signed, bytes: bytes as u8 }
}

macro_rules! leaves {
    ($($code:literal => $kind:expr,)*) => { &[$(Leaf::new($code, &$kind),)*] };
    ($($optional:expr => $($name:ident)*;)*) => { &[$($(
        Leaf { optional: $optional, ..Leaf::new(stringify!($name), &Kind::Named(stringify!($name))) },
    )*)*] };
}

pub(super) const BUILTINS: &[Leaf] = leaves! {
    "v" => Kind::Void, "b" => Kind::Bool, "c" => Kind::Named("char"),
    "a" => int(true, 1), "h" => int(false, 1),
    "s" => int(true, 2), "t" => int(false, 2),
    "i" => int(true, 4), "j" => int(false, 4),
    // Device code takes the width of `long` from the host.
    "l" => int(true, size_of::<c_long>()), "m" => int(false, size_of::<c_long>()),
    "x" => int(true, 8), "y" => int(false, 8),
    "n" => int(true, 16), "o" => int(false, 16),
    "Du" => int(false, 1), "Ds" => int(false, 2), "Di" => int(false, 4),
    "f" => Kind::Float { bytes: 4 }, "d" => Kind::Float { bytes: 8 },
};

/// The structs of CUDA's headers that have a Rust type.
pub const CUDA_TYPES: &[Leaf] = leaves! {
    None => char1 char2 char3 char4 uchar1 uchar2 uchar3 uchar4 dim3 CUtensorMap_st
        short1 short2 short3 short4 ushort1 ushort2 ushort3 ushort4
        int1 int2 int3 int4 uint1 uint2 uint3 uint4
        long1 long2 long3 long4 long4_16a long4_32a ulong1 ulong2 ulong3 ulong4 ulong4_16a ulong4_32a
        longlong1 longlong2 longlong3 longlong4 longlong4_16a longlong4_32a
        ulonglong1 ulonglong2 ulonglong3 ulonglong4 ulonglong4_16a ulonglong4_32a
        float1 float2 float3 float4 double1 double2 double3 double4 double4_16a double4_32a;
    Some(("half", "half::f16")) => __half;
    Some(("half", "half::bf16")) => __nv_bfloat16;
    Some(("half", "kernel_args::types::Half2")) => __half2;
    Some(("half", "kernel_args::types::BFloat162")) => __nv_bfloat162;
    Some(("float8", "float8::F8E4M3")) => __nv_fp8_e4m3;
    Some(("float8", "float8::F8E5M2")) => __nv_fp8_e5m2;
    Some(("float8", "kernel_args::types::Fp8x2E4M3")) => __nv_fp8x2_e4m3;
    Some(("float8", "kernel_args::types::Fp8x2E5M2")) => __nv_fp8x2_e5m2;
    Some(("float8", "kernel_args::types::Fp8x4E4M3")) => __nv_fp8x4_e4m3;
    Some(("float8", "kernel_args::types::Fp8x4E5M2")) => __nv_fp8x4_e5m2;
};
