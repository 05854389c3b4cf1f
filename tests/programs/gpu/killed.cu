// killed STORM QUEUED: after a storm of that many empty kernels, runs 300 kernels of 10 ms, so many
// at a time, and is killed as the last ends.
#include "common.cuh"
#include <signal.h>

int main(int, char **argv) {
  for (int i = 0; i < atoi(argv[1]); i++) empty<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  for (int i = 1; i <= 300; i++) {
    spin<<<1, 1>>>(10000000);
    if (i % atoi(argv[2]) == 0) CHECK(cudaDeviceSynchronize());
  }
  raise(SIGKILL);
}
