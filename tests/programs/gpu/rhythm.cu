// Launches and waits in turn, for long enough that clocks drift.
#include "common.cuh"

int main() {
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  for (int i = 0; i < 100000; i++) {
    spin<<<1, 1, 0, stream>>>(i % 20 * 1000);
    CHECK(i % 2 ? cudaStreamSynchronize(stream) : cudaDeviceSynchronize());
  }
}
