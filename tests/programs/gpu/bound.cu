// One kernel for each verdict. Each adds to its data, so that a replay would show in the result.
#include "common.cuh"

constexpr int N = 1 << 26;

__global__ void streaming(float4 *data) { data[blockIdx.x * blockDim.x + threadIdx.x].x += 1; }

__global__ void contended(unsigned *total) { atomicAdd(total, threadIdx.x); }

__global__ void fetching(unsigned *bins, unsigned *out) { out[threadIdx.x] = atomicAdd(bins + threadIdx.x, 1) > ~1u; }

__global__ void binned(unsigned *total, unsigned step) {
  __shared__ unsigned bins[64];
  if (threadIdx.x < 64) bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = 0, at = threadIdx.x; i < 2000; i++, at += step) atomicAdd(bins + at % 64, i);
  __syncthreads();
  if (blockIdx.x + threadIdx.x == 0) *total += bins[0];
}

__global__ void narrow(float *data) {
  float x = data[threadIdx.x];
  for (int i = 0; i < 50000; i++) x = x * 0.5f + 1;
  data[threadIdx.x] += x;
}

int main() {
  float4 *data;
  unsigned *totals, result[2];
  CHECK(cudaMalloc(&data, N * sizeof *data));
  CHECK(cudaMalloc(&totals, 4096));
  CHECK(cudaMemset(data, 0, N * sizeof *data));
  CHECK(cudaMemset(totals, 0, 4096));
  for (int i = 0; i < 3; i++) {
    streaming<<<N / 256, 256>>>(data);
    contended<<<1 << 16, 256>>>(totals);
    fetching<<<1 << 13, 256>>>(totals + 256, totals + 512);
    binned<<<1024, 256>>>(totals + 1, 7);
    narrow<<<1, 32>>>((float *)data + 4);
    empty<<<1, 1>>>();
  }
  float first;
  CHECK(cudaMemcpy(result, totals, sizeof result, cudaMemcpyDeviceToHost));
  CHECK(cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost));
  printf("%u %u %g\n", result[0], result[1], first);
}
