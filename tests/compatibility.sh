#!/usr/bin/env bash
# Checks what the crates promise to programs that already use them: the oldest Rust, other
# platforms, and the API of the last release. Needs micromamba, and the release's commit.
set -euo pipefail
cd "$(dirname "$0")/.."
release=e7d2715
semver_checks=0.51.0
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

echo "== the API of $release"
tools=$PWD/target/semver-checks-$semver_checks
# It runs for seconds, so optimising it would cost far more than it saves.
[ -x "$tools/bin/cargo-semver-checks" ] || cargo install --quiet --locked --debug --root "$tools" \
    --config 'profile.dev.debug=false' --config 'profile.dev.package."*".opt-level=0' \
    "cargo-semver-checks@$semver_checks"
# Without a release type, a new version number of 0.x would excuse any break.
semver() { "$tools/bin/cargo-semver-checks" semver-checks --baseline-rev "$release" --release-type minor "$@"; }
semver --all-features "${libraries[@]/#/--package=}"
semver --only-explicit-features --package kernel-args
