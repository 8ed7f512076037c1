// Parameter types beyond those of the corpus. Only the signatures matter.
#include <cstddef>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdint.h>

enum class Mode : int8_t { Back = -1, Forward = 1 };
enum Flags { Read = 1, Write = 2, High = 0x80000000u };
enum class Big : uint64_t { Max = ~0ull };
typedef enum { LAYOUT } Tagless;
__global__ void enums(Mode mode, Flags flags, Big big, Tagless tagless,
                      Mode* modes, std::byte* bytes) {}

struct View { const float* data; float* rows[2]; int len; };
struct Node { Node* next; View view; };
struct Declared;
struct Abstract { virtual __device__ void f() = 0; };
__global__ void views(View view, const View* many, Node* list, Declared* handle,
                      Abstract* object) {}

__global__ void pointers(const void* in, void* out, const float* const* table,
                         const float (*rows)[4], volatile int* flag, const double& one,
                         bool* mask, const char* text, int (*function)(int, char),
                         const CUtensorMap* map) {}

class Private {
    struct Inner { alignas(16) int x; };
    char c;
    Inner inner[2];
};
struct Anonymous {
    char c;
    union { int i; float f; };
    struct { short a, b; };
    struct { double d; } named;
};
struct Base { double d; int i; };
struct Extends : Base { int i; };
struct Left { short x; };
struct Right { Left x; };
struct Both : Left, Right {};
struct Flexible { int n; float rest[]; };
__global__ void members(Private a, Anonymous b, Extends c, Both d, Flexible* e) {}

union Word { float f; uint32_t u; };
struct Bits { unsigned a : 3; };
struct NonPod { NonPod() = default; private: double d; char c; };
struct ReusesTail : NonPod { char extra; };
struct Virtual { virtual __device__ void f() {} int i; };
struct __attribute__((packed)) PackedVector { char c; float2 v; };
struct __attribute__((packed)) PackedPointer { char c; float* p; };
struct __attribute__((packed, aligned(4))) PackedAligned { char c; int i; };
struct Holder { char c; Word word; Bits bits; };
typedef struct { float x, y, z, w; } Quad __attribute__((aligned(16)));
__global__ void opaque(Word a, Bits b, ReusesTail c, Virtual* d, PackedVector e, PackedPointer f,
                       PackedAligned g, Holder h, Quad i) {}

__global__ void unusual(int Base::*member, void (Base::*method)(), decltype(nullptr) null,
                        wchar_t wide, CUdeviceptr address, ptrdiff_t distance, long4* longs) {}

struct HoldsMap { int i; CUtensorMap map; };
__global__ void narrow(__half h, const __half2* h2, __nv_bfloat16* b, __nv_fp8_e4m3* e,
                       const __grid_constant__ HoldsMap held) {}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void hopper_only(float* out) {}
#endif
