// Kernels behind host launchers, in the forms that libraries of them use.
#include <stdint.h>

namespace {
template <class T>
__global__ void gain(T *samples, uint32_t count, float by) {
    if (uint32_t at = blockIdx.x * blockDim.x + threadIdx.x; at < count) samples[at] *= by;
}
}  // namespace

extern "C" int blocks_for(uint32_t count) { return count / 128 + 1; }

// A macro writes the family, and the element type is erased.
#define GAIN(name, T)                                                                    \
    extern "C" void name(void *samples, uint32_t count, float by, cudaStream_t stream) { \
        gain<<<blocks_for(count), 128, 0, stream>>>((T *)samples, count, by);            \
    }
GAIN(gain_f32, float)
GAIN(gain_f64, double)

// It takes no stream, and returns a status.
extern "C" int invert(float *samples, uint32_t count, int threads) {
    gain<<<count / threads + 1, threads>>>(samples, count, -1);
    return cudaGetLastError();
}

// No GPU takes this block, and nobody asks for the error.
extern "C" void too_wide(float *samples, cudaStream_t stream) {
    gain<<<1, 2048, 0, stream>>>(samples, 1, 2);
}

struct Tracks {
    const float *left;
    const float *right;
};

__global__ void add(Tracks tracks, float2 weights, float *out, uint32_t count) {
    uint32_t at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    out[at] = weights.x * tracks.left[at] + (tracks.right ? weights.y * tracks.right[at] : 0);
}

// It takes structs by value, and the stream as an integer.
extern "C" void mix(Tracks tracks, float2 weights, float *out, uint32_t count, int64_t queue) {
    add<<<blocks_for(count), 128, 0, (cudaStream_t)queue>>>(tracks, weights, out, count);
}

#ifndef __CUDA_ARCH__
struct Gap {
    uint32_t start, length;
};

// It reads `gaps` on the host.
extern "C" cudaError_t silence(float *samples, const Gap *gaps, int count, cudaStream_t stream) {
    cudaError_t status = cudaSuccess;
    for (const Gap *gap = gaps; gap < gaps + count && !status; gap++) {
        status = cudaMemsetAsync(samples + gap->start, 0, 4 * gap->length, stream);
    }
    return status;
}
#endif
