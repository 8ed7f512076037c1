//! What the check can learn of an argument's type.
//!
//! cudarc's bound, `DeviceRepr`, tells only a size. So numbers and CUDA's own types are recognised
//! by name, and any other type counts as opaque bytes.

use std::any::type_name;

use crate::__private::{Constness, Kind, Parts, Type};
use crate::memory::Elements;
use crate::types::*;
use crate::{DeviceAddr, KernelParam, Param};

/// Describes a type, and stands for it in a list. Equal pointers give equal descriptions.
pub(super) type ArgType = fn() -> Param;

/// One of our pointer arguments, which describes itself.
pub(super) fn declared<P: KernelParam>() -> Param {
    Param::of_type(type_name::<P>(), P::__DEEP)
}

/// A `T` that is passed by value.
pub(super) fn value<T>() -> Param {
    let name = type_name::<T>();
    let ty = match inside(name, type_name::<DeviceAddr<()>>()) {
        Some(pointee) => pointer(known(pointee)),
        None => *known(name).unwrap_or(&Type::plain::<T>(Kind::Opaque)),
    };
    Param::of_type(name, ty)
}

/// One of cudarc's slices `B` of `T`s.
pub(super) fn buffer<B, T>() -> Param {
    let name = type_name::<T>();
    // A buffer of arrays is a buffer of their items, whose size only a known type tells.
    let pointee = match name.trim_start_matches('[').split_once(';') {
        Some((item, _)) if name.starts_with('[') => known(item),
        _ => known(name).or(Some(&const { Type::plain::<T>(Kind::Opaque) })),
    };
    Param::of_type(type_name::<B>(), pointer(pointee))
}

/// The elements of a buffer `B` of `T`s, which do not describe themselves.
pub(crate) const fn by_name<B, T>() -> &'static Elements {
    &const {
        Elements {
            param: buffer::<B, T>,
            dense: false,
            may_hold_addresses: size_of::<T>() >= 8,
            number: None,
            takes_any_bytes: || known(type_name::<T>()).is_some_and(Type::takes_any_bytes),
        }
    }
}

/// The type argument in `name`, if that is the same generic type as `example`.
fn inside<'n>(name: &'n str, example: &str) -> Option<&'n str> {
    name.strip_prefix(example.strip_suffix("()>")?)?.strip_suffix('>')
}

fn pointer(to: Option<&'static Type>) -> Type {
    let pointee = to.map_or(&Kind::Opaque, |ty| &ty.kind);
    Type::plain::<u64>(Kind::Pointer { constness: Constness::Either, pointee })
        .with(to.map_or(Parts::None, Parts::Pointee))
}

fn known(name: &str) -> Option<&'static Type> {
    macro_rules! find {
        ($($ty:ty)*) => {$(
            if name == type_name::<$ty>() {
                return Some(&<$ty>::__TYPE);
            }
        )*};
    }
    find! {
        bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize
        Char1 Char2 Char3 Char4 UChar1 UChar2 UChar3 UChar4
        Short1 Short2 Short3 Short4 UShort1 UShort2 UShort3 UShort4
        Int1 Int2 Int3 Int4 UInt1 UInt2 UInt3 UInt4 Long1 Long2 Long3 Long4
        ULong1 ULong2 ULong3 ULong4 LongLong1 LongLong2 LongLong3 LongLong4
        ULongLong1 ULongLong2 ULongLong3 ULongLong4
        Float1 Float2 Float3 Float4 Double1 Double2 Double3 Double4 Dim3
    }
    #[cfg(feature = "half")]
    find!(Half2 BFloat162);
    #[cfg(feature = "float8")]
    find!(Fp8x2E4M3 Fp8x2E5M2 Fp8x4E4M3 Fp8x4E5M2);

    // These reach us through cudarc's features, whether ours are on or not.
    match (name.split("::").next()?, name.rsplit("::").next()?) {
        ("half", "f16") => Some(&const { Type::new(2, 2, Kind::Named("__half")) }),
        ("half", "bf16") => Some(&const { Type::new(2, 2, Kind::Named("__nv_bfloat16")) }),
        ("float8", "F8E4M3") => Some(&const { Type::new(1, 1, Kind::Named("__nv_fp8_e4m3")) }),
        ("float8", "F8E5M2") => Some(&const { Type::new(1, 1, Kind::Named("__nv_fp8_e5m2")) }),
        _ => None,
    }
}
