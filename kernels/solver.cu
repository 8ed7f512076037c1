// The steps of the conjugate gradient method for a tridiagonal matrix. Scalars stay on the device.

#define KERNEL extern "C" __global__ void

// q = A p, where A has `diagonal` on its diagonal and -1 beside it.
KERNEL multiply(int n, double diagonal, const double *p, double *q) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) q[i] = diagonal * p[i] - (i > 0 ? p[i - 1] : 0) - (i + 1 < n ? p[i + 1] : 0);
}

// One block of 256 threads.
KERNEL __launch_bounds__(256) dot(int n, const double *a, const double *b, double *result) {
    __shared__ double sums[256];
    double sum = 0;
    for (int i = threadIdx.x; i < n; i += 256) sum += a[i] * b[i];
    sums[threadIdx.x] = sum;
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) *result = sums[0];
}

// y += sign * (*top / *bottom) * x
KERNEL advance(int n, double sign, const double *top, const double *bottom, const double *x,
               double *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += sign * (*top / *bottom) * x[i];
}

// p = r + (*top / *bottom) * p
KERNEL redirect(int n, const double *top, const double *bottom, const double *r, double *p) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) p[i] = r[i] + (*top / *bottom) * p[i];
}
