//! The hidden items that generated bindings name. They are not for use by hand.
//!
//! People check generated code in, so this module is frozen: add to it, but change and remove
//! nothing. The same holds for the variants of its enums, and for the hidden constructors of
//! `ConstSignature` and `Slot`. A change that cannot keep to that starts `__v2`. Generated code
//! makes a `Type` only through the functions here, so its fields are free to change.

use crate::__private::Parts;
pub use crate::__private::{Constness, Kind, Type};
use crate::Param;
#[cfg(feature = "runtime")]
pub use crate::runtime::launcher::{Arguments, CudaRuntime, Launcher};
pub use crate::{image::check::Known, types::*};
#[cfg(feature = "float8")]
pub use float8::{F8E4M3, F8E5M2};
#[cfg(feature = "half")]
pub use half::{bf16, f16};

/// A C type that is compared as a whole.
pub const fn scalar(size: usize, kind: Kind) -> Type {
    Type::new(size, 1, kind)
}

/// A pointer whose pointee is compared member by member.
pub const fn pointer(kind: Kind, pointee: &'static Type) -> Type {
    scalar(8, kind).with(Parts::Pointee(pointee))
}

/// A C array.
pub const fn array(item: &'static Type, len: usize) -> Type {
    scalar(item.size * len, Kind::Array(&item.kind)).with(Parts::Items(item))
}

/// A C struct, with its members by rising offset.
pub const fn record(size: usize, kind: Kind, members: &'static [Param]) -> Type {
    scalar(size, kind).with(Parts::Members("", members))
}

/// A member of a [`record`]. An anonymous one has an empty name.
pub const fn member(name: &'static str, offset: usize, ty: Type) -> Param {
    Param::member(name, offset, ty)
}

/// Defines a macro that names the types of an optional feature. A build script cannot see which
/// features are on, so the macro gives either the type or an error that says what to do.
macro_rules! gate {
    // A macro cannot write a `$` into another, so it is handed one.
    ($d:tt $name:ident, $feature:literal) => {
        #[cfg(feature = $feature)]
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            ($d ty:ident) => { $crate::__v1::$d ty };
        }

        #[cfg(not(feature = $feature))]
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            ($d ty:ident) => {
                ::core::compile_error!(::core::concat!(
                    "a kernel uses `", ::core::stringify!($d ty), "`: turn on the `", $feature,
                    "` feature of `kernel-args`, or give the C type a Rust type with `map_type`"
                ))
            };
        }
    };
}

gate!($ __half, "half");
gate!($ __float8, "float8");
pub use {__float8, __half};
