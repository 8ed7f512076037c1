// One of everything that the generator of release 0.1.0 can write. Only the signatures matter.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stddef.h>
#include <stdint.h>

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {}
extern "C" __global__ void no_params() {}

__global__ void halves(__half h, const __half* in, __half2* pairs, __nv_bfloat16 b,
                       __nv_bfloat162* bs) {}
__global__ void eighths(__nv_fp8_e4m3 a, __nv_fp8_e5m2* b, __nv_fp8x2_e4m3* c, __nv_fp8x2_e5m2* d,
                        __nv_fp8x4_e4m3* e, __nv_fp8x4_e5m2* f) {}

struct alignas(64) Wide { float values[4]; };
__global__ void wide(char tag, Wide wide, const __half* in, bool flag, double scale, void* out) {}
extern "C" __global__ void tiled(int n, const __grid_constant__ CUtensorMap map, float* out) {}

enum class Mode : int8_t { Back = -1, Forward = 1 };
struct Shape { int rows, cols; float scale; };
struct View { const float* data; float* rows[2]; Shape shape; alignas(16) Mode mode; };
struct Node { Node* next; View view; };
struct __attribute__((packed)) Packed { char c; float* p; };
union Word { float f; uint32_t u; };
struct Nothing {};
struct Declared;
__global__ void records(Mode mode, Shape shape, View view, const Node* list, Packed packed,
                        Word word, Nothing nothing, Declared* handle) {}

__global__ void builtins(float4 vector, dim3 extent, size_t size, ptrdiff_t distance,
                         CUdeviceptr address, cudaTextureObject_t texture,
                         cudaSurfaceObject_t surface, const float* const* table,
                         const float (*rows)[4], int (*function)(int)) {}

struct Vec3 { float x, y, z; };
__global__ void marked(const float* bias, float* out, float* alias, Vec3 mapped) {}

template <class T> __global__ void scale(T* data, T factor) {}
template __global__ void scale<double>(double*, double);

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void hopper_only(float* out) {}
#endif
