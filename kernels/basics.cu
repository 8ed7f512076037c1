// Kernels for the runtime's tests and the benchmark.
#include <cooperative_groups.h>
#include <stdint.h>

#define KERNEL extern "C" __global__ void

static __device__ size_t thread() { return blockIdx.x * size_t{blockDim.x} + threadIdx.x; }

// Lists that C would pad: 26, 20, 10 and 0 bytes.
KERNEL pair(int *a, short b, int *c, short d) { *a = b, *c = d; }
KERNEL pointers_then_int(const int *in, int *out, int add) { *out = *in + add; }
KERNEL pointer_then_short(int *out, short value) { *out = value; }
KERNEL nothing() {}

// y = 3y + x + k. The result depends on the order of launches, and `x` may be null.
KERNEL mix(size_t n, uint32_t k, const uint32_t *x, uint32_t *y) {
    if (size_t i = thread(); i < n) y[i] = 3 * y[i] + (x ? x[i] : 0) + k;
}

KERNEL copy(size_t n, const uint32_t *x, uint32_t *y) {
    if (size_t i = thread(); i < n) y[i] = x[i];
}

// y += s + k by way of s, which it leaves dirty.
KERNEL through_scratch(size_t n, uint32_t k, uint32_t *s, uint32_t *y) {
    if (size_t i = thread(); i < n) y[i] += (((volatile uint32_t *)s)[i] += k);
}

// y += k by way of s, whatever it holds.
KERNEL store_through_scratch(size_t n, uint32_t k, volatile uint32_t *s, uint32_t *y) {
    if (size_t i = thread(); i < n) s[i] = k, y[i] += s[i];
}

struct Span {
    const uint32_t *data;
    uint32_t len;
};

KERNEL sum_span(Span span, uint32_t *sum) {
    *sum = 0;
    for (uint32_t i = 0; i < span.len; i++) *sum += span.data[i];
}

// Every block adds up a table of 16 words.
KERNEL sum_table(const uint32_t *table, uint32_t *sums) {
    uint32_t sum = 0;
    for (int i = 0; i < 16; i++) sum += table[i];
    if (threadIdx.x == 0) sums[blockIdx.x] += sum;
}

static __device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
    return now;
}

// Holds its stream until the host sets flags[0]. After 5 s it gives up, and sets flags[1].
KERNEL gate(volatile uint32_t *flags) {
    for (uint64_t start = nanoseconds(); !flags[0];) {
        if (nanoseconds() - start > 5'000'000'000) {
            flags[1] = 1;
            return;
        }
    }
}

// As `mix`, but it touches no memory until `micros` have passed.
KERNEL slow_mix(size_t n, uint32_t k, uint32_t micros, const uint32_t *x, uint32_t *y) {
    for (uint64_t start = nanoseconds(); nanoseconds() - start < micros * 1000ull;) continue;
    if (size_t i = thread(); i < n) y[i] = 3 * y[i] + (x ? x[i] : 0) + k;
}

// Runs for a while before it writes.
KERNEL slow_store(uint32_t *out, uint32_t value) {
    for (int i = 0; i < 200; i++) __nanosleep(1'000'000);
    *out = value;
}

// Writes the grid's and the block's x, from its last thread.
static __device__ void report(uint32_t *out) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == blockDim.x - 1)
        out[0] = gridDim.x, out[1] = blockDim.x;
}

KERNEL shape(uint32_t *out) { report(out); }
KERNEL __launch_bounds__(128) bounded(uint32_t *out) { report(out); }

// Reverses `n` words through dynamic shared memory, in one block.
KERNEL reverse_in_shared(size_t n, const uint32_t *x, uint32_t *y) {
    extern __shared__ uint32_t words[];
    for (size_t i = threadIdx.x; i < n; i += blockDim.x) words[i] = x[i];
    __syncthreads();
    for (size_t i = threadIdx.x; i < n; i += blockDim.x) y[i] = words[n - 1 - i];
}

// Each block reads what the next wrote before a grid-wide barrier.
KERNEL rotate_grid(uint32_t *s, uint32_t *out) {
    if (threadIdx.x == 0) s[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) out[blockIdx.x] = s[(blockIdx.x + 1) % gridDim.x];
}

#if __CUDA_ARCH__ >= 900
// Each block reads the shared memory of the next in its cluster.
static __device__ void rotate(uint32_t *out) {
    __shared__ uint32_t id;
    auto cluster = cooperative_groups::this_cluster();
    id = blockIdx.x;
    cluster.sync();
    out[blockIdx.x] =
        *cluster.map_shared_rank(&id, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

KERNEL rotate_cluster(uint32_t *out) { rotate(out); }
KERNEL __cluster_dims__(2) rotate_pairs(uint32_t *out) { rotate(out); }
KERNEL __block_size__((64, 1, 1), (2, 1, 1)) sized(uint32_t *out) { report(out); }

// `await_dependent` sees flags[0] set only if `dependent` starts while it still runs.
KERNEL await_dependent(volatile uint32_t *flags) {
    cudaTriggerProgrammaticLaunchCompletion();
    for (int i = 0; i < 300 && !flags[0]; i++) __nanosleep(1'000'000);
    flags[1] = flags[0];
}

KERNEL dependent(volatile uint32_t *flags) {
    flags[0] = 1;
    __threadfence();
    cudaGridDependencySynchronize();
}
#endif
