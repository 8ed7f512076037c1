# shellcheck shell=bash
# Source this to export NVCC, NVCC_NEWEST and CUOBJDUMP. Unless they are set already, a pinned toolkit is
# installed under target/. It stays off PATH, where it would change how cudarc builds.

toolkit=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target/cuda
export NVCC=${NVCC:-$toolkit/nvidia/cu13/bin/nvcc}
export CUOBJDUMP=${CUOBJDUMP:-$toolkit/nvidia/cu13/bin/cuobjdump}
if ! command -v "$NVCC" >/dev/null || ! command -v "$CUOBJDUMP" >/dev/null; then
    python3 -m pip install --quiet --upgrade --target "$toolkit" \
        'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.3' 'nvidia-cuda-cuobjdump==13.5.76'
fi

# Bindings are read from nvcc's private output, which changes between releases.
if [ -z "${NVCC_NEWEST:-}" ]; then
    export NVCC_NEWEST=$toolkit-newest/nvidia/cu13/bin/nvcc
    [ -x "$NVCC_NEWEST" ] || python3 -m pip install --quiet --upgrade --target "$toolkit-newest" \
        'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.5.*'
fi

# pip has no nvcc for CUDA 12. Without micromamba, NVCC_12 stays unset.
if [ -z "${NVCC_12:-}" ] && command -v micromamba >/dev/null; then
    export NVCC_12=$toolkit-12/bin/nvcc
    [ -x "$NVCC_12" ] || micromamba create --quiet --yes --prefix "$toolkit-12" -c conda-forge \
        cuda-nvcc-tools=12.9 cuda-nvcc-impl=12.9 cuda-cudart-dev=12.9
fi
