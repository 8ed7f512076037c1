//! The types of CUDA's and C's headers that have a Rust type already.

pub(super) const TENSOR_MAP: &str = "CUtensorMap_st";

/// A type that needs a feature of `kernel-args`.
pub(super) struct Narrow {
    pub c: &'static str,
    pub feature: &'static str,
    pub path: &'static str,
}

pub(super) const NARROW: [Narrow; 10] = {
    const fn row(c: &'static str, feature: &'static str, path: &'static str) -> Narrow {
        Narrow { c, feature, path }
    }
    [
        row("__half", "half", "half::f16"),
        row("__half2", "half", "kernel_args::types::Half2"),
        row("__nv_bfloat16", "half", "half::bf16"),
        row("__nv_bfloat162", "half", "kernel_args::types::BFloat162"),
        row("__nv_fp8_e4m3", "float8", "float8::F8E4M3"),
        row("__nv_fp8_e5m2", "float8", "float8::F8E5M2"),
        row("__nv_fp8x2_e4m3", "float8", "kernel_args::types::Fp8x2E4M3"),
        row("__nv_fp8x2_e5m2", "float8", "kernel_args::types::Fp8x2E5M2"),
        row("__nv_fp8x4_e4m3", "float8", "kernel_args::types::Fp8x4E4M3"),
        row("__nv_fp8x4_e5m2", "float8", "kernel_args::types::Fp8x4E5M2"),
    ]
};

const VECTOR_FAMILIES: [&str; 12] = [
    "Char",
    "UChar",
    "Short",
    "UShort",
    "Int",
    "UInt",
    "Long",
    "ULong",
    "LongLong",
    "ULongLong",
    "Float",
    "Double",
];

/// The name in `kernel_args::types` of a vector type.
pub(super) fn vector(c: &str) -> Option<String> {
    let (family, rest) = c.split_at(c.find(|c: char| c.is_ascii_digit())?);
    if c == "dim3" {
        return Some("Dim3".to_owned());
    }
    let family = VECTOR_FAMILIES.iter().find(|rust| rust.to_ascii_lowercase() == family)?;
    matches!(rest, "1" | "2" | "3" | "4" | "4_16a" | "4_32a").then(|| format!("{family}{rest}"))
}

/// Whether a struct is one of CUDA's, which the module does not define again.
pub(super) fn is_known(c: &str) -> bool {
    c == TENSOR_MAP || vector(c).is_some() || NARROW.iter().any(|narrow| narrow.c == c)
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
