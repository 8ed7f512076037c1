// The C++ of the case `launchers`. tests/bundle.sh compiles it into launchers.so.

__global__ void saxpy(int n, float a, const float *x, float *y) {
    if (int at = blockIdx.x * blockDim.x + threadIdx.x; at < n) y[at] += a * x[at];
}

extern "C" void launch_saxpy(int n, float a, const float *x, float *y, cudaStream_t stream) {
    saxpy<<<(n + 255) / 256, 256, 0, stream>>>(n, a, x, y);
}

// The library keeps its copy of the CUDA runtime to itself.
extern "C" int last_error() { return cudaGetLastError(); }
extern "C" const char *error_string(int error) { return cudaGetErrorString(cudaError_t(error)); }
