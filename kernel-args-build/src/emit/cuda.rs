//! The types of CUDA's and C's headers that have a Rust type already.

use kernel_args::__build::{CUDA_TYPES, Leaf};

/// The name in `kernel_args::types` of a vector type: `ULongLong2` for `ulonglong2`.
pub(super) fn vector(c: &str) -> String {
    let (sign, rest) = c.strip_prefix('u').map_or(("", c), |rest| ("U", rest));
    format!("{sign}{}{}", rest[..1].to_uppercase(), rest[1..].replace("long", "Long"))
}

/// Whether a struct is one of CUDA's, which the module does not define again.
pub(super) fn is_known(c: &str) -> bool {
    find(c).is_some()
}

pub(super) fn find(c: &str) -> Option<&'static Leaf> {
    CUDA_TYPES.iter().find(|ty| ty.name == c)
}

/// The Rust type for a typedef that says more than its integer does.
pub(super) fn typedef(c: &str) -> Option<&'static str> {
    match c.trim_start_matches("std::") {
        "size_t" | "uintptr_t" => Some("usize"),
        "ptrdiff_t" | "intptr_t" | "ssize_t" => Some("isize"),
        "CUdeviceptr" => Some("::kernel_args::DeviceAddr"),
        "cudaTextureObject_t" | "CUtexObject" => Some("::kernel_args::types::TextureObject"),
        "cudaSurfaceObject_t" | "CUsurfObject" => Some("::kernel_args::types::SurfaceObject"),
        _ => None,
    }
}
