#include <cstdio>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
    int *device, host[32] = {};
    cudaError_t status = cudaMalloc(&device, sizeof host);
    if (!status) {
        square<<<1, 32>>>(device);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    if (!status && host[31] == 961) return 0;
    std::printf("error: %s\n", status ? cudaGetErrorString(status) : "wrong result");
    return 1;
}
