#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Runs this many kernels, with one copy of four bytes each way.
static inline void offload(int kernels) {
  int count = 0;
  for (int i = 0; i < kernels; i++) {
#pragma omp target device(0) map(tofrom: count) // @offload
    count++;
  }
  if (count != kernels) abort();
}
