// Filters the rows of a texture, and adds one layer after another to the result.

namespace filter {
__constant__ float taps[3];
}

// shade.cu defines it.
extern __device__ float shade(float value);

struct Params {
    void *out;
    const void *bias;  // may be null
    int width;
    int layer_count;
};

// No code here instantiates it: build.rs does.
template <class T>
__global__ void blend(cudaTextureObject_t image, const T *const *layers, Params params) {
    int x = threadIdx.x, y = blockIdx.x, i = y * params.width + x;
    float sum = 0;
    for (int tap = 0; tap < 3; tap++)
        sum += filter::taps[tap] * tex2D<float>(image, x + tap - 1, y);
    for (int layer = 0; layer < params.layer_count; layer++) sum += layers[layer][i];
    if (params.bias) sum += static_cast<const T *>(params.bias)[x];
    static_cast<T *>(params.out)[i] = shade(sum);
}
