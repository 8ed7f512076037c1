// Device code that filter.cu is linked with.

__device__ float shade(float value) { return 2 * value + 1; }
