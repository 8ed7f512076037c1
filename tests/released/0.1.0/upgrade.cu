// What later releases treat differently: variables, names that collide, a lambda for both sides,
// a gap that empty bases leave, a kernel with the name of `signatures::ALL`, and a function that
// the program links itself.

__constant__ float taps[3];
struct Half2 { int bits; };
__device__ Half2 counter;

struct Inner { int n; };
struct Params { float scale; Inner inner; };
struct Listed { int n; };
struct Tag {};
template <int> struct Tagged : Tag {};
struct Spread : Tagged<0>, Tagged<1>, Tagged<2>, Tagged<3>, Tagged<4> { char c; };
extern __device__ float twice(float);
__global__ void all(Params params, Listed listed, Spread spread, float* out) {
    *out = twice(taps[0]) + counter.bits;
}

__global__ void matMul(int rows) {}
__global__ void mat_mul(int cols) {}

template <class F> __global__ void apply(F f) { f(); }
void fill(float* out) { apply<<<1, 1>>>([=] __host__ __device__() { *out = 1; }); }
