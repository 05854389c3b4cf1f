// All threads count in the same bins. Run it with `offscope run --atomics`.
#include "problem.h"

static void count(const unsigned char *values, int n, int *bins) {
#pragma omp target parallel for map(to: values[0:n]) map(tofrom: bins[0:BINS])
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    bins[values[i]]++;
  }
}
