//! Types that hold no other type, and the one list of those that CUDA's headers define.

use crate::__private::{Constness, Kind};

/// `Kind` points to its pointee with a `'static` reference, so the types that can be pointed to
/// come from a table. It reaches as deep as `float**`.
#[derive(Debug)]
pub(super) struct Leaf {
    pub kind: &'static Kind,
    pub pointer: Kind,
}

impl Leaf {
    pub const CLASS: &Self = &Self::new(&Kind::Struct);
    pub const UNKNOWN: &Self = &Self::new(&Kind::Opaque);

    pub const fn new(kind: &'static Kind) -> Self {
        Self { kind, pointer: Kind::Pointer { constness: Constness::Either, pointee: kind } }
    }
}

/// A struct of CUDA's headers that has a Rust type.
#[derive(Debug)]
pub struct CudaType {
    /// Its C++ name.
    pub name: &'static str,
    /// If the Rust type needs a feature of this crate, the feature and the type's path.
    pub optional: Option<(&'static str, &'static str)>,
    pub(super) leaf: Leaf,
}

impl CudaType {
    /// The type with this C++ name.
    pub fn find(name: impl AsRef<[u8]>) -> Option<&'static Self> {
        CUDA_TYPES.iter().find(|ty| ty.name.as_bytes() == name.as_ref())
    }
}

macro_rules! cuda_types {
    ($($optional:expr => $($name:ident)*;)*) => {
        &[$($(CudaType {
            name: stringify!($name),
            optional: $optional,
            leaf: Leaf::new(&Kind::Named(stringify!($name))),
        },)*)*]
    };
}

/// Every [`CudaType`].
pub const CUDA_TYPES: &[CudaType] = cuda_types! {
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
