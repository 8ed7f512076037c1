// The kernels of examples/port.rs, in the style of an ML library.
#include <cstddef>

// out[i] = x[i] * mul + add. `info` holds `rank` extents and then `rank` strides of `x`, or is null
// if `x` is contiguous, in which case `out` may be `x`.
template <class T>
__device__ void affine(size_t n, size_t rank, const size_t *info, const T *x, T *out, T mul,
                       T add) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    size_t at = i;
    if (info) {
        at = 0;
        for (size_t rest = i, d = rank; d-- > 0; rest /= info[d])
            at += rest % info[d] * info[rank + d];
    }
    out[i] = x[at] * mul + add;
}

#define AFFINE(T, NAME)                                                                            \
    extern "C" __global__ void NAME(size_t n, size_t rank, const size_t *info, const T *x, T *out, \
                                    T mul, T add) {                                                \
        affine(n, rank, info, x, out, mul, add);                                                   \
    }

AFFINE(float, affine_f32)
AFFINE(double, affine_f64)
