// killed STORM KERNELS QUEUED: after a storm of empty kernels, runs 3 s of work in so many kernels,
// so many at a time. It is killed while the last one runs.
#include "common.cuh"
#include <signal.h>

int main(int, char **argv) {
  for (int i = 0; i < atoi(argv[1]); i++) empty<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  cudaEvent_t done;
  CHECK(cudaEventCreate(&done));
  for (int i = 1, kernels = atoi(argv[2]); i <= kernels; i++) {
    if (i == kernels) CHECK(cudaEventRecord(done));
    spin<<<1, 1>>>(3000000000 / kernels);
    if (i < kernels && i % atoi(argv[3]) == 0) CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaEventSynchronize(done));
  raise(SIGKILL);
}
