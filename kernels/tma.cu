// Kernels that take tensor maps.
#include <cuda.h>
#include <stdint.h>

#define KERNEL extern "C" __global__ void

// Returns the map's 32 words, and then the parameters on either side of it.
KERNEL echo_map(uint32_t before, const __grid_constant__ CUtensorMap map, uint32_t after,
                uint32_t *out) {
    for (int i = 0; i < 32; i++) out[i] = reinterpret_cast<const uint32_t *>(&map)[i];
    out[32] = before, out[33] = after;
}

#if __CUDA_ARCH__ >= 900
// One thread per block moves a tile of 32 x 8 floats from `from` to `to` with the copy engine. Then
// the first block negates the first element through `first`, which may be null or alias `to`.
KERNEL copy_tiles(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to,
                  float *first) {
    __shared__ alignas(1024) float tile[8][32];
    __shared__ uint64_t arrived;
    uint32_t data = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
    int x = blockIdx.x * 32, y = blockIdx.y * 8;

    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier));
    asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                 "n"(sizeof tile));
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
        "{%2, %3}], [%4];" ::"r"(data),
        "l"(&from), "r"(x), "r"(y), "r"(barrier)
        : "memory");
    for (uint32_t done = 0; !done;)
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, "
            "0, p; }"
            : "=r"(done)
            : "r"(barrier)
            : "memory");

    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&to),
        "r"(x), "r"(y), "r"(data)
        : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;" ::
                     : "memory");
    if (first && x == 0 && y == 0) *first = -*first;
}
#endif
