// Launchers that only report what they are given, so that they run with no GPU.
#include <cuda.h>
#include <cuda_fp16.h>
#include <stdint.h>

struct Load { CUtensorMap map; const float* bias; };
template <class T, unsigned long N> struct Gemm { struct Params { int m; Load load; T* d; }; };
using Params = Gemm<float, 4>::Params;
extern "C" __global__ void entry(const __grid_constant__ Params params) {}
extern "C" __device__ int on_the_device(int x) { return x; }
static void hidden(int) {}
void mangled(int) {}

extern "C" void gemm_params(Params* out, int m, const float* bias, float* d) {
    *out = {m, {{{7}}, bias}, d};
}

namespace ns {
enum class Mode : int8_t { Down = -1, Up = 1 };
typedef struct { float scale; int8_t shift; double bias; } Small;
struct View { const float* data; int rows[2]; };
struct Large { static const int N = 3; View views[N]; ~Large() = default; };
extern "C" double by_value(Small, __half, float4, Mode, bool, View, Large);
}
#ifndef __CUDA_ARCH__
double ns::by_value(Small a, __half b, float4 c, Mode d, bool e, View f, Large g) {
    return a.scale + a.shift + a.bias + float(b) + c.x + c.w + int(d) + e + f.rows[1] + (f.data != nullptr) +
           g.views[2].rows[0];
}
#endif

#define ECHO(name, T) extern "C" intptr_t name(void*, T stream) { return intptr_t(stream); }
ECHO(echo_typed, cudaStream_t)
ECHO(echo_integer, int64_t)

extern "C" cudaError_t returned(int type) { return cudaError_t(type); }
extern "C" int status(const int& code) { return code; }
extern "C" int count(const int16_t* __restrict__ shape, size_t* rank) {
    if (rank) *rank = 2;
    return shape[0] * shape[1];
}
