//! Which Rust types may stand for which C types.

use super::spelling::write_c;
use super::text::{Text, same};
use crate::__private::{Constness, Kind};

/// What is known of the C type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    /// Only its size.
    Nothing,
    /// PTX's `.u32` and the like: an integer of either sign, a `bool`, an enum or a pointer.
    Integral,
    /// The type. Plain `char` is `Kind::Named("char")`, `Kind::Struct` covers any type that the
    /// user defined, and `Kind::Opaque` is a pointee that is not known.
    Is(Kind),
}

impl Known {
    /// A pointer, to who knows what.
    pub const POINTER: Self = Self::Is(Kind::ANY_POINTER);

    /// The more telling of the two.
    pub const fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, _) | (Self::Integral, Self::Is(_)) => other,
            _ => self,
        }
    }

    pub(super) const fn admits(&self, rust: &Kind) -> bool {
        match self {
            Self::Nothing => true,
            Self::Integral => !matches!(rust, Kind::Float { .. }),
            Self::Is(c) => value_fits(rust, c),
        }
    }

    pub(in crate::image) fn describe(&self, size: usize) -> Option<String> {
        let mut text = Text::new();
        self.write(size, &mut text);
        (*self != Self::Nothing).then(|| text.as_str().into())
    }

    pub(super) const fn write(&self, size: usize, text: &mut Text) {
        match self {
            Self::Nothing => _ = text.str("unknown"),
            Self::Integral if size == 8 => _ = text.str("integer or pointer"),
            Self::Integral => _ = text.str("integer"),
            Self::Is(kind) => _ = write_c(kind, text),
        }
    }
}

const fn value_fits(rust: &Kind, c: &Kind) -> bool {
    match (rust, c) {
        (
            Kind::Pointer { constness: promised, pointee: rust },
            Kind::Pointer { constness: declared, pointee: c },
        ) => !conflict(*promised, *declared) && pointee_fits(rust, c),
        // `CUdeviceptr`.
        (
            Kind::Pointer { constness: Constness::Either, .. },
            Kind::Int { signed: false, bytes: 8 },
        ) => true,
        _ => leaf_fits(rust, c),
    }
}

/// Whether one side says "only read" and the other "written".
const fn conflict(a: Constness, b: Constness) -> bool {
    matches!((a, b), (Constness::Const, Constness::Mut) | (Constness::Mut, Constness::Const))
}

const fn pointee_fits(rust: &Kind, c: &Kind) -> bool {
    match (rust, c) {
        (Kind::Array(element), _) => pointee_fits(element, c),
        (_, Kind::Array(element)) => pointee_fits(rust, element),
        // A class can wrap anything, as `cutlass::half_t` and `cuda::atomic<int>` do.
        (Kind::Void, _) | (_, Kind::Void | Kind::Struct) => true,
        (Kind::Pointer { pointee: rust, .. }, Kind::Pointer { pointee: c, .. }) => {
            pointee_fits(rust, c)
        }
        _ => member_fits(rust, c),
    }
}

pub(super) const fn member_fits(rust: &Kind, c: &Kind) -> bool {
    match (rust, c) {
        // cudarc's users keep addresses as `u64`, and masks as `u8`.
        (Kind::Int { signed: false, bytes: 8 }, Kind::Pointer { .. })
        | (Kind::Int { signed: false, bytes: 1 }, Kind::Bool) => true,
        _ => value_fits(rust, c),
    }
}

const fn leaf_fits(rust: &Kind, c: &Kind) -> bool {
    match (*rust, *c) {
        (Kind::Opaque, _) | (_, Kind::Opaque) | (Kind::Bool, Kind::Bool) => true,
        (Kind::Int { signed: a, bytes: m }, Kind::Int { signed: b, bytes: n }) => a == b && m == n,
        (Kind::Float { bytes: m }, Kind::Float { bytes: n })
        | (Kind::Enum { bytes: m }, Kind::Int { bytes: n, .. })
        | (Kind::Enum { bytes: m } | Kind::Int { bytes: m, .. }, Kind::Enum { bytes: n }) => m == n,
        (Kind::Bool, Kind::Enum { bytes: 1 }) => true,
        (Kind::Int { bytes, .. } | Kind::Enum { bytes }, Kind::Named(c)) => {
            bytes == 1 && same(c, "char")
        }
        (Kind::Named(rust), Kind::Named(c)) => same(without_16a(rust), without_16a(c)),
        // The user's own mirror of one of CUDA's structs.
        (Kind::Struct, Kind::Named(c)) => !same(c, "char"),
        // A mangled name does not tell a struct from an enum.
        (Kind::Float { .. } | Kind::Pointer { .. }, Kind::Struct) => false,
        (_, Kind::Struct) => true,
        _ => false,
    }
}

/// CUDA 13 renamed `double4` to `double4_16a`, and its like likewise.
const fn without_16a(name: &str) -> &str {
    match name.as_bytes() {
        [stem @ .., b'_', b'1', b'6', b'a'] => name.split_at(stem.len()).0,
        _ => name,
    }
}

pub(super) const fn advise_on_constness(rust: &Kind, c: &Kind, text: &mut Text) {
    if let Kind::Pointer { constness: promised, .. } = *rust
        && let Kind::Pointer { constness: declared, .. } = *c
        && conflict(promised, declared)
    {
        text.str(match promised {
            Constness::Const => "; the kernel may write there, so use `InOut` or make it const",
            _ => "; the kernel only reads there, so use `In`",
        });
    }
}
