#!/usr/bin/env bash
# Compares the CPU time of `cargo check` on 750 six-field structs under our derives and serde's.
#
#   tests/compile-time.sh [ROUNDS]
#
# Prints the median of each in seconds. Dependencies are checked beforehand and not counted.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/target/compile-time
rounds=${1:-5}
export CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$work/target LC_ALL=C
TIMEFORMAT='%U %S'

cases=(none KernelArgs KernelStruct serde)
derives=('' kernel_args::KernelArgs kernel_args::KernelStruct 'serde::Serialize, serde::Deserialize')

mkdir -p "$work/src"
cd "$work"
cp "$root/Cargo.lock" .
cat >Cargo.toml <<'MANIFEST'
[workspace]
[package]
name = "compile-time"
edition = "2024"
[dependencies]
kernel-args = { path = "../../kernel-args", default-features = false }
serde = { version = "1", features = ["derive"] }
MANIFEST
: >src/lib.rs
cargo check --quiet
rm -f ./*.times

for ((round = 0; round < rounds; round++)); do
    for i in "${!cases[@]}"; do
        for n in {1..750}; do
            echo "#[derive(${derives[i]})] #[repr(C)] pub struct S$n {
                pub a: i32, pub b: u64, pub c: f32, pub d: u16, pub e: f64, pub f: bool }"
        done >src/lib.rs
        { time cargo check --quiet 2>errors; } 2>>"${cases[i]}.times" || { cat errors >&2; exit 1; }
    done
done

for case in "${cases[@]}"; do
    median=$(awk '{ print $1 + $2 }' "$case.times" | sort -n | sed -n "$(((rounds + 1) / 2))p")
    printf '%s\t%.2f\n' "$case" "$median"
done
