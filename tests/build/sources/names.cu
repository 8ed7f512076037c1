// Kernels and parameters whose names need care. Only the signatures matter.
#include <cuda.h>
#include <stddef.h>

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {}
extern "C" __global__ void no_params() {}
extern "C" __global__ void matMul(int N, int n, size_t rowStride) {}
extern "C" __global__ void mat_mul(int n) {}

namespace first {
struct Point { float x; };
__global__ void step(Point p) {}
extern "C" __global__ void inside(const Point* p) {}
}
namespace second {
struct Point { double x; };
__global__ void step(Point p) {}
}
namespace {
struct Hidden { short s; };
__global__ void anonymous(Hidden h) {}
}
static __global__ void internal(char c) {}

__global__ void fill(int* out, int value) {}
__global__ void fill(float* out, float value) {}

template <class T, int N> __global__ void scale(T* data, T factor) {}
template __global__ void scale<float, 4>(float*, float);
template __global__ void scale<double, -1>(double*, double);
template <class... A> __global__ void pack(A... rest) {}
template __global__ void pack<int, float>(int, float);

// Rust's keywords and prelude, and the module's own names.
struct Option { int type; int self; };
__global__ void match(int type, int self, int self_, int gen, int _, Option crate) {}
__global__ void kernels(int, float, int arg0) {}
struct Params { int i; };
__global__ void params(Params p) {}

// The debug information lacks `unused`, and has only `used`.
__global__ void maps(const __grid_constant__ CUtensorMap unused,
                     const __grid_constant__ CUtensorMap used, const void** out) {
    *out = &used;
}

template <class F> __global__ void apply(F f, int* out) { *out = f(); }
void launch(int captured) {
    anonymous<<<1, 1>>>(Hidden{});
    internal<<<1, 1>>>(0);
    apply<<<1, 1>>>([=] __device__() { return captured; }, nullptr);
}

// Macros with the names that a careless probe would use.
#define T 1
#define N 2
#define value 3
#define type 4
