// Each thread has bins of its own, but they lie between the other threads', in the same cache lines.
#include "problem.h"

static void count(const unsigned char *values, int n, int *bins) {
  int threads = omp_get_max_threads(), size = BINS * threads, *own = calloc(size, sizeof *own);
#pragma omp target parallel num_threads(threads) map(to: values[0:n]) map(tofrom: own[0:size])
  {
    int thread = omp_get_thread_num();
#pragma omp for
    for (int i = 0; i < n; i++) {
#pragma omp atomic
      own[values[i] * threads + thread]++;
    }
  }
  for (int i = 0; i < size; i++) bins[i / threads] += own[i];
  free(own);
}
