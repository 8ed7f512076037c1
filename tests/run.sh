#!/usr/bin/env bash
# Runs every test that this machine can. Installs a pinned nvcc under target/ if there is none.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/toolkit.sh
source tests/toolkit.sh

# Some tests build projects of their own, offline.
cargo fetch --locked
cargo test --locked

ignored=(nvcc::)
[ -z "${NVCC_12:-}" ] || ignored+=(nvcc_12::)
cargo test --locked --tests -- --ignored "${ignored[@]}"
NVCC=$NVCC_NEWEST cargo test --locked --test build --test image -- --ignored nvcc::

if nvidia-smi --list-gpus >/dev/null 2>&1; then
    tests/bundle.sh target/bundle
    target/bundle/run.sh
else
    echo "There is no GPU here, so the GPU tests stay ignored."
fi
