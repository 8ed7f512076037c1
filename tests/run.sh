#!/usr/bin/env bash
# Runs the tests that this machine can. Installs a pinned nvcc under target/ if there is none.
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
# Those that read the most of nvcc's private output, which changes between its releases.
short=(awkward a_const_variable a_union_that default_never a_lambda the_members linked_sources
    a_choice_runs an_edit_to a_launched_kernel)
for other in "$NVCC_NEWEST" ${NVCC_12:+"$NVCC_12"}; do
    NVCC=$other cargo test --locked --test build -- --ignored "${short[@]/#/nvcc::}"
done

if nvidia-smi --list-gpus >/dev/null 2>&1; then
    tests/bundle.sh target/bundle
    target/bundle/run.sh
else
    echo "There is no GPU here, so the GPU tests stay ignored."
fi
