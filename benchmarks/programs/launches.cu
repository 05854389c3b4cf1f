// launches COUNT NANOSECONDS WAIT_EVERY: launches kernels of that length, after a tenth as many
// to warm up. Prints the nanoseconds per launch.
#include "../../tests/programs/gpu/common.cuh"
#include <chrono>

static void launch(long count, long nanoseconds, long wait_every) {
  for (long i = 1; i <= count; i++) {
    if (nanoseconds) spin<<<1, 1>>>(nanoseconds);
    else empty<<<1, 1>>>();
    if (i % wait_every == 0 || i == count) CHECK(cudaDeviceSynchronize());
  }
}

int main(int, char **argv) {
  long count = atol(argv[1]), nanoseconds = atol(argv[2]), wait_every = atol(argv[3]);
  launch(count / 10, nanoseconds, wait_every);
  auto start = std::chrono::steady_clock::now();
  launch(count, nanoseconds, wait_every);
  printf("%.1f\n", std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count);
}
