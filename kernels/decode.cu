// One token of a small transformer, for the example `decode` and the benchmark.
// All share one signature, and unused pointers are null. For a frozen capture, `step` holds the
// position and the token in device memory, in place of `pos` and `m`.
#include <cuda_fp16.h>

#define KERNEL(name)                                                                   \
    extern "C" __global__ void name(const __half *a, const __half *b, const __half *c, \
                                    __half *out, int n, int m, int pos, const int *step)

static __device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

static __device__ float warp_sum(float v) {
    for (int o = 16; o; o /= 2) v += __shfl_xor_sync(~0u, v, o);
    return v;
}

// Blocks of 256, a thread for each of `n` elements, unless a kernel says otherwise.

// Weights in (-1/pos, 1/pos), from the seed `m`.
KERNEL(init) {
    unsigned x = thread() * 2654435761u + m * 40503u;
    x ^= x >> 15, x *= 2246822519u, x ^= x >> 13, x *= 3266489917u, x ^= x >> 16;
    if (thread() < n) out[thread()] = ((x & 0xffff) / 32768.f - 1.f) / pos;
}

KERNEL(embed) {
    if (int i = thread(); i < n) out[i] = a[size_t(step ? step[1] : m) * n + i];
}

KERNEL(rope) {
    int i = thread();
    if (i >= n) return;
    float t = (step ? *step : pos) * __powf(10000.f, -(i % 64 / 2) / 32.f), x = a[i], y = a[i ^ 1];
    out[i] = x * cosf(t) + (i & 1 ? y : -y) * sinf(t);
}

KERNEL(append) {
    if (int i = thread(); i < n) out[size_t(step ? *step : pos) * n + i] = a[i];
}

// `a`, and then the `m` elements of `b`.
KERNEL(concat) {
    if (int i = thread(); i < n) out[i] = i < n - m ? a[i] : b[i - (n - m)];
}

// A block of 256 for each row of `m` scores, at most 256.
KERNEL(softmax) {
    __shared__ float sums[8];
    int t = threadIdx.x, i = blockIdx.x * m + t;
    float x = t < m ? __expf(fminf(float(a[i]) / 8, 20.f)) : 0, sum = warp_sum(x);
    if (t % 32 == 0) sums[t / 32] = sum;
    __syncthreads();
    sum = warp_sum(t % 32 < 8 ? sums[t % 32] : 0);
    if (t < m) out[i] = x / sum;
}

KERNEL(add) {
    if (int i = thread(); i < n) out[i] = a[i] + b[i];
}

KERNEL(mul) {
    if (int i = thread(); i < n) out[i] = a[i] * b[i];
}

KERNEL(silu) {
    if (int i = thread(); i < n) out[i] = float(a[i]) / (1 + __expf(-float(a[i])));
}

// One block of n = 1024.
KERNEL(rmsnorm) {
    __shared__ float sums[32];
    float x = a[threadIdx.x], sum = warp_sum(x * x);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = warp_sum(sums[threadIdx.x % 32]);
    out[threadIdx.x] = x * rsqrtf(sum / n + 1e-5f) * (1.f + float(b[threadIdx.x]));
}

// 16 heads of 64, a block of 1024 each. `a` is the query, `b` and `c` the key and value caches.
KERNEL(attn) {
    __shared__ float scores[1024], parts[16][64], totals[16];
    int last = step ? *step : pos, head = blockIdx.x * 64, t = threadIdx.x;
    for (int p = t / 32; p <= last; p += 32) {
        int j = head + t % 32;
        float dot = warp_sum(float(a[j]) * float(b[p * n + j]) +
                             float(a[j + 32]) * float(b[p * n + j + 32]));
        if (t % 32 == 0) scores[p] = __expf(fminf(dot / 8, 20.f));
    }
    __syncthreads();
    float total = 0, value = 0;
    for (int p = t / 64; p <= last; p += 16)
        total += scores[p], value += scores[p] * float(c[p * n + head + t % 64]);
    parts[t / 64][t % 64] = value;
    if (t % 64 == 0) totals[t / 64] = total;
    __syncthreads();
    if (t >= 64) return;
    total = value = 0;
    for (int k = 0; k < 16; k++) total += totals[k], value += parts[k][t];
    out[head + t] = value / total;
}

// out = a (n rows of m) times b, in n / 8 blocks of 256.
KERNEL(gemv) {
    int row = blockIdx.x * 8 + threadIdx.x / 32;
    float sum = 0;
    for (int k = threadIdx.x % 32 * 8; k < m; k += 256) {
        uint4 w = *(const uint4 *)(a + size_t(row) * m + k), x = *(const uint4 *)(b + k);
        for (int j = 0; j < 8; j++) sum += float(((__half *)&w)[j]) * float(((__half *)&x)[j]);
    }
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) out[row] = sum;
}

// One block of 1024. The bits of out[0] are the index, and those of out[1] its logit's rank key.
KERNEL(argmax) {
    __shared__ unsigned best;
    if (!threadIdx.x) best = 0;
    __syncthreads();
    unsigned mine = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        unsigned u = __half_as_ushort(a[i]);
        mine = max(mine, (u & 0x8000 ? 0xffff & ~u : u | 0x8000) << 16 | i);
    }
    atomicMax(&best, mine);
    __syncthreads();
    if (!threadIdx.x)
        out[0] = __ushort_as_half(best & 0xffff), out[1] = __ushort_as_half(best >> 16);
}
