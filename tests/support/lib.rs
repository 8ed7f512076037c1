//! What the integration tests, the examples and the benchmark share.

pub mod contracts;
#[cfg(doctest)]
mod docs;
pub mod kernels;
pub mod random_kernels;
pub mod signatures;
pub mod strays;

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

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

/// Builds the fake driver as `libcuda.so` in `folder`, with all of its entry points unless it `is_old`.
#[cfg(unix)]
pub fn build_fake_driver(folder: &Path, is_old: bool) {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--release", "--package", "fake-driver"]);
    cargo.args(is_old.then_some("--no-default-features"));
    cargo.arg("--target-dir").arg(folder).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    // Linked under another name first, since other test processes may be doing the same.
    let link = folder.join(std::process::id().to_string());
    std::os::unix::fs::symlink("release/libfake_driver.so", &link).unwrap();
    fs::rename(link, folder.join("libcuda.so")).unwrap();
}

/// Fails unless the files in `folder` are as `sha256sum` saw them when it wrote `list`.
pub fn assert_unchanged(folder: &str, list: &str) {
    let path = |file: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(file);
    let advice = format!("run {folder}/build.sh");
    let list = fs::read_to_string(path(list)).unwrap_or_else(|_| panic!("no {list}: {advice}"));
    assert!(!list.is_empty(), "{advice}");
    for (hash, file) in list.lines().map(|line| line.split_once("  ").unwrap()) {
        let actual = Sha256::digest(fs::read(path(file)).unwrap());
        assert_eq!(format!("{actual:x}"), hash, "{file} has changed: {advice}");
    }
}
