// The library is built by GCC, and the program by clang. Each allocates from its own runtime.
#include <omp.h>
#include <stdio.h>

#ifdef LIBRARY
int from_gcc(void) {
  int x = 0;
#pragma omp target data map(x)
#pragma omp target map(x) // @gcc
  x = 5;
  // This is libgomp's number for the host, and LLVM's for its first device.
  void *memory = omp_target_alloc(4096, 0);
  omp_target_free(memory, 0);
  return x;
}
#else
int from_gcc(void);

int main(void) {
  int x = 0;
#pragma omp target map(x) // @llvm
  x = 2;
  omp_target_free(omp_target_alloc(64, 0), 0);
  printf("%d\n", x + from_gcc());
}
#endif
