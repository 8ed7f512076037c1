//! The hidden items that generated bindings name. They are not for use by hand.
//!
//! People check generated code in, so this module is frozen: add to it, but change and remove
//! nothing. The same holds for the fields and variants of its types, and for the hidden
//! constructors of `ConstSignature` and `Slot`. A change that cannot keep to that starts `__v2`.
//!
//! Release 0.1.0 wrote other paths for the same items, which stay too: `__private::{Constness,
//! Kind}`, `__signature::Known`, `__half!` and `__float8!`. `tests/released` holds its output.

pub use crate::__private::{Constness, Kind};
pub use crate::{image::check::Known, types::*};
#[cfg(feature = "float8")]
pub use float8::{F8E4M3, F8E5M2};
#[cfg(feature = "half")]
pub use half::{bf16, f16};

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
