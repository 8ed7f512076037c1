// Host code that makes CUB instantiate its own kernels.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

void instantiate(void* scratch, size_t bytes, const float* in, float* out, int n) {
    cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
    cub::DeviceScan::ExclusiveSum(scratch, bytes, in, out, n);
}
