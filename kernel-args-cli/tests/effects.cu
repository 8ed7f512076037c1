// What `inspect` should say of each kernel follows it, after `=>`.
#include <cuda_pipeline.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

struct View {
    const float* x;
    float* y;
    size_t n;
};

__device__ int counter;

__device__ __noinline__ void put(float* y, const float* x, int i) { y[i] = x[i]; }

KERNEL by_value(View view) {
    if (threadIdx.x < view.n) put(view.y, view.x, threadIdx.x);
}
// => (at 0: read, at 8: written)

KERNEL copies(const float4* x, float4* y) {
    __shared__ float4 tile[32];
    __pipeline_memcpy_async(tile + threadIdx.x, x + threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    y[threadIdx.x] = tile[31 - threadIdx.x];
}
// => (read) (written)

KERNEL counts(float* y) { y[atomicAdd(&counter, 1)] = 0; }
// => (written) variables are read and written

KERNEL gathers(const long long* ids, const float* table, float* y, size_t width) {
    y[threadIdx.x] = sinf(table[ids[blockIdx.x] * width + threadIdx.x]);
}
// => (read) (read) (written)

KERNEL lists(float* const* rows, const float* x) { rows[blockIdx.x][threadIdx.x] = x[0]; }
// => (read; lists what is written) (read)

KERNEL multiplies(const half* a, float* c) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, a, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 16, mem_row_major);
}
// => (read) (written)

KERNEL prints(const float* x, int n) {
    assert(n > 0);
    printf("%f at %p\n", x[0], x);
}
// => (read)

KERNEL walks(void** node) {
    while (*node) node = static_cast<void**>(*node);
}
// => (read; lists what is read) may follow addresses that are not among its arguments
