//! How generated bindings name the types of optional features. A build script cannot see which
//! features are on, so each macro gives either the type or an error that says what to do.

#[cfg(feature = "float8")]
pub use float8::{F8E4M3, F8E5M2};
#[cfg(feature = "half")]
pub use half::{bf16, f16};

pub use crate::types::*;

macro_rules! gate {
    // A macro cannot write a `$` into another, so it is handed one.
    ($d:tt $name:ident, $feature:literal) => {
        #[cfg(feature = $feature)]
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            ($d ty:ident) => { $crate::__features::$d ty };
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
