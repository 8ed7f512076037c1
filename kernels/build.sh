#!/usr/bin/env bash
# Rebuilds kernels/prebuilt from the sources beside this script: all of them, or those named.
#
#   kernels/build.sh [NAME...]
#
# Each source gives a fatbin for every architecture, an sm_90 cubin, PTX for the oldest
# architecture, and a list of hashes by which a test notices stale images.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=tests/toolkit.sh
source ../tests/toolkit.sh

flags=(-std=c++17 -Werror all-warnings)
gencode=()
for sm in 75 80 90 100 120; do gencode+=(-gencode "arch=compute_$sm,code=sm_$sm"); done

sources=("${@/%/.cu}")
[ $# -gt 0 ] || sources=(*.cu)
for source in "${sources[@]}"; do
    out=prebuilt/${source%.cu}
    "$NVCC" "${flags[@]}" -fatbin --compress-mode=size "${gencode[@]}" \
        -gencode arch=compute_75,code=compute_75 -o "$out.fatbin" "$source"
    "$NVCC" "${flags[@]}" -cubin -arch=sm_90 -o "$out.sm_90.cubin" "$source"
    "$NVCC" "${flags[@]}" -ptx -arch=compute_75 -o "$out.ptx" "$source"
    # CUDA 12 aligns a tensor map differently, and the tests run both.
    if [ "$source" = tma.cu ]; then
        "${NVCC_12:?set it to the nvcc of CUDA 12.9, or install micromamba}" \
            "${flags[@]}" -cubin -arch=sm_90 -o "$out.cuda12.cubin" "$source"
    fi
    sha256sum "$source" "$out".*{bin,ptx} >"$out.sha256"
done
