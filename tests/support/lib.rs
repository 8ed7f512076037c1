//! What the integration tests, the examples and the benchmark share.

pub mod kernels;
pub mod signatures;

use std::path::PathBuf;

/// The bytes of a file in `kernels/prebuilt`, embedded so that binaries can travel.
#[macro_export]
macro_rules! prebuilt {
    ($file:literal) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/prebuilt/", $file)).as_slice()
    };
}

/// The path of a toolkit program that `tests/run.sh` exports: `NVCC`, `NVCC_12` or `CUOBJDUMP`.
pub fn tool(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set: run this test through tests/run.sh"))
        .into()
}
