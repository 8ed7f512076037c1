struct Particle {
    float2 position;
    float2 velocity;
};

enum class Floor : unsigned char { Open, Solid };

struct Step {
    float seconds;
    Floor floor;
};

// Moves each particle. `drag` scales each one's velocity first, and may be null.
extern "C" __global__ void advance(Particle *particles, const float *drag, size_t n, Step step) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Particle &p = particles[i];
    float scale = (drag ? drag[i] : 1.0f) * step.seconds;
    p.position.x += p.velocity.x * scale;
    p.position.y += p.velocity.y * scale;
    if (step.floor == Floor::Solid && p.position.y < 0.0f) p.position.y = 0.0f;
}

template <class T>
__global__ void heights(T *out, const Particle *particles, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) out[i] = particles[i].position.y;
}
template __global__ void heights<double>(double *, const Particle *, size_t);
