// Fills rows of different lengths. Only the device knows the lengths, so it sizes each launch.

template <class T>
__global__ void count_up(T *row, int length, T first) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length) row[i] = first + i;
}

// One thread for each row launches a grid for that row, and notes whether the launch was accepted.
__global__ void fill_rows(int *values, const int *starts, int rows, int *status) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int length = starts[row + 1] - starts[row];
    count_up<<<(length + 63) / 64, 64>>>(values + starts[row], length, 1000 * row);
    status[row] = cudaGetLastError();
}
