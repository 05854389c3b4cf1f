// exit_in_copy MICROSECONDS: a signal handler calls exit in the middle of a large copy, which frees its source.
#include <csignal>
#include <cstdlib>
#include <unistd.h>
#include <vector>

static std::vector<char> data(64 << 20, 1);

int main(int, char **argv) {
  char *bytes = data.data();
  std::signal(SIGALRM, [](int) { std::exit(0); });
#pragma omp target enter data map(alloc: bytes[0:data.size()])
  ualarm(std::atoi(argv[1]), 0);
  for (;;) {
#pragma omp target update to(bytes[0:data.size()])
  }
}
