// Kernels that copy their parameters to `out`: every number in order, without padding.
// tests/gpu_echo has the same types and kernels in Rust.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>

enum class Small : uint8_t {};
enum class Wide : int64_t {};
struct Empty {};
struct Tail {
    double d;
    char c;
};
struct Nested {
    char c;
    Tail t[2];
    short s;
};
struct View {
    const float *data;
    int shape[3];
    bool contiguous;
};
#pragma pack(push, 1)
struct Packed {
    char c;
    int i;
    double d;
};
#pragma pack(2)
struct Pack2 {
    char c;
    double d;
    char e;
};
#pragma pack(pop)
union Word {
    float f;
    uint32_t u;
};
struct Bits {
    uint64_t a : 3, b : 21, c : 40;
};
template <int N>
struct Bytes {
    uint8_t b[N];
};
template <int N>
struct alignas(N) Aligned {
    uint8_t b[N];
};
struct HoldsAligned {
    char c;
    Aligned<64> a;
    char d;
};

struct Echo {
    uint8_t *out;

    __device__ void bytes(const void *from, int size) {
#pragma unroll 1  // Keeps the images small.
        for (int i = 0; i < size; i++) *out++ = static_cast<const uint8_t *>(from)[i];
    }

    template <class... T>
    __device__ void all(const T &...values) {
        (one(values), ...);
    }

    template <class T>
    __device__ void one(const T &value) {
        bytes(&value, sizeof value);
    }
    __device__ void one(const Empty &) {}
    __device__ void one(const Tail &v) { all(v.d, v.c); }
    __device__ void one(const Nested &v) { all(v.c, v.t[0], v.t[1], v.s); }
    __device__ void one(const View &v) { all(v.data, v.shape, v.contiguous); }
    __device__ void one(const Pack2 &v) {
        one(v.c);
        bytes(reinterpret_cast<const char *>(&v) + offsetof(Pack2, d), sizeof v.d);
        one(v.e);
    }
    __device__ void one(const HoldsAligned &v) { all(v.c, v.a, v.d); }
};

// One type in first place and one in last, read in place so that neither is copied to the stack.
#define TWO(name, A, B)                                                        \
    extern "C" __global__ void name(const __grid_constant__ A a, uint8_t *out, \
                                    const __grid_constant__ B b) {             \
        Echo{out}.all(a, b);                                                   \
    }

// Four types, each after a byte that puts its alignment to the test.
#define FOUR(name, A, B, C, D)                                                                   \
    extern "C" __global__ void name(uint8_t *out, char p, A a, char q, B b, char r, C c, char s, \
                                    D d) {                                                       \
        Echo{out}.all(p, a, q, b, r, c, s, d);                                                   \
    }

FOUR(integers, int64_t, uint32_t, int16_t, uint8_t)
FOUR(wide_integers, __int128, size_t, unsigned __int128, ptrdiff_t)
FOUR(floats, float, double, __half, __nv_bfloat16)
FOUR(fp8, __nv_fp8_e4m3, __nv_fp8_e5m2, __nv_fp8x2_e4m3, __nv_fp8x4_e5m2)
FOUR(pairs_and_dim3, __half2, __nv_bfloat162, dim3, double4_16a)
FOUR(char_vectors, char1, uchar2, char3, uchar4)
FOUR(short_vectors, short1, ushort2, short3, ushort4)
FOUR(int_vectors, int1, uint2, int3, uint4)
FOUR(long_vectors, long1, ulong2, longlong3, ulonglong4_32a)
FOUR(float_vectors, float2, float3, float4, double2)
FOUR(enums_and_empty, bool, Small, Wide, Empty)
FOUR(handles, cudaTextureObject_t, cudaSurfaceObject_t, float *, void *)
FOUR(structs, Nested, View, Empty, Tail)
FOUR(packed_and_opaque, Packed, Pack2, Word, Bits)

TWO(align32_first, Aligned<32>, char)
TWO(align64_first, Aligned<64>, char)
TWO(align128_first, Aligned<128>, char)
TWO(align256_first, Aligned<256>, char)
TWO(align32_later, Bytes<9>, Aligned<32>)
TWO(align64_later, Bytes<9>, Aligned<64>)
TWO(align128_later, Bytes<9>, Aligned<128>)
TWO(align256_later, Bytes<9>, Aligned<256>)
TWO(mixed_alignments, HoldsAligned, Aligned<256>)
TWO(large_and_aligned, Bytes<5000>, Aligned<64>)
TWO(total_4096, Bytes<4080>, double)
TWO(total_4097, Bytes<4088>, char)
TWO(total_32764, Bytes<32752>, int)
