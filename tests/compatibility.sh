#!/usr/bin/env bash
# Checks that the crates build with the oldest Rust, and for other platforms. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
libraries=(kernel-args kernel-args-build)
platforms=(x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-pc-windows-msvc)

oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
toolchain=$PWD/target/rust-$oldest
# Without --no-deps, the standard library for Windows installs only there.
standard_libraries=("${platforms[@]/#/rust-std-}")
[ -x "$toolchain/bin/cargo" ] || micromamba create --quiet --yes --no-deps --prefix "$toolchain" \
    -c conda-forge "rust=$oldest" "${standard_libraries[@]/%/=$oldest}"
check() { PATH=$toolchain/bin:$PATH cargo check --quiet --locked --target-dir target/oldest "$@"; }

echo "== Rust $oldest"
check --all-targets
check --package kernel-args --no-default-features
for platform in "${platforms[@]:1}"; do
    echo "== Rust $oldest for $platform"
    check --target "$platform" --all-features "${libraries[@]/#/--package=}" --package kernel-args-cli
done
