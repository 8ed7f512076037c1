#!/usr/bin/env bash
# Builds a folder for a GPU machine that has no Rust: the GPU tests, the examples and the benchmark.
#
#   tests/bundle.sh DIR
#
# There, DIR/run.sh runs the tests and the examples, and DIR/bench the benchmark.
set -euo pipefail
mkdir -p "${1:?usage: tests/bundle.sh DIR}"/{tests,examples}
bundle=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
# shellcheck source=tests/toolkit.sh
source tests/toolkit.sh
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} CARGO_PROFILE_RELEASE_STRIP=true

# Builds with cargo, and copies each executable to the folder given first.
collect() {
    local folder=$1 built
    shift
    built=$(cargo build --release --message-format json-render-diagnostics "$@" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    while read -r file; do
        cp "$file" "$folder/$(basename "$file" | sed -E 's/-[0-9a-f]{16}$//')"
    done <<<"$built"
}

collect "$bundle/tests" --package kernel-args-tests --test 'gpu*'
collect "$bundle/examples" --package kernel-args-tests --package kernel-args --examples
collect "$bundle/examples" --manifest-path examples/from-source/Cargo.toml
mv "$bundle/examples/bench" "$bundle/bench"
"$NVCC" -O2 -shared -Xcompiler=-fPIC -arch=sm_80 -L "$(dirname "$NVCC")/../lib" examples/bench/launchers.cu \
    -o "$bundle/launchers.so"
cp tests/run-bundle.sh "$bundle/run.sh"
cp tests/gpu/not-under-*.txt "$bundle"
du -sh "$bundle"
