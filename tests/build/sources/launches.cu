// Only the body of `parent` instantiates `child`.
#include "slow_probe.cu"
struct Point { int x; };
template <class T> __global__ void child(T* out) { out->x = Unroll<13>::at(out->x); }
__global__ void parent(Point* out) { child<<<1, 32>>>(out); }
