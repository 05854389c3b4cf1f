// Threads launch on streams of their own. The program resets the device halfway, forks, and leaves
// a kernel to an exit handler.
#include "common.cuh"
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static void launch_from_threads() {
  std::vector<std::thread> threads;
  for (int t = 0; t < 8; t++)
    threads.emplace_back([] {
      for (int i = 0; i < 50; i++) empty<<<1, 1, 0, cudaStreamPerThread>>>();
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  for (auto &thread : threads) thread.join();
}

int main() {
  launch_from_threads();
  CHECK(cudaDeviceReset());
  launch_from_threads();
  if (fork() == 0) exit(0);
  wait(nullptr);
  atexit([] {
    spin<<<1, 1>>>(1000);
    CHECK(cudaDeviceSynchronize());
  });
}
