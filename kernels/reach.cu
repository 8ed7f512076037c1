// Kernels that reach memory other than through a plain pointer: variables, lists and textures.
#include <cooperative_groups.h>
#include <stddef.h>

namespace filter {
__constant__ unsigned offset;
}
__device__ unsigned calls;

extern "C" __global__ void add_offset(size_t n, unsigned *y) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] += filter::offset;
    if (i == 0) calls++;
}

// Adds each row of `from` to that of `to`.
extern "C" __global__ void add_rows(size_t n, size_t rows, const unsigned *const *from,
                                    unsigned **to) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    for (size_t row = 0; row < rows && i < n; row++) to[row][i] += from[row][i];
}

extern "C" __global__ void fetch(size_t n, cudaTextureObject_t texture, unsigned *y) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = tex1Dfetch<unsigned>(texture, (int)i);
}

extern "C" __global__ void sample(cudaTextureObject_t texture, const float2 *at, float *out) {
    out[threadIdx.x] = tex2D<float>(texture, at[threadIdx.x].x, at[threadIdx.x].y);
}

extern "C" __global__ void cluster_size(unsigned *out) {
#if __CUDA_ARCH__ >= 900
    *out = cooperative_groups::this_cluster().num_blocks();
#endif
}
