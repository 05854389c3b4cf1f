// Each thread's bins lie together, a cache line away from any other's. The atomics are now
// needless, and stay to show that those which no other thread touches are no finding.
#include "problem.h"

enum { STRIDE = BINS + 64 / sizeof(int) };

static void count(const unsigned char *values, int n, int *bins) {
  int threads = omp_get_max_threads(), size = STRIDE * threads, *own = calloc(size, sizeof *own);
#pragma omp target parallel num_threads(threads) map(to: values[0:n]) map(tofrom: own[0:size])
  {
    int thread = omp_get_thread_num();
#pragma omp for
    for (int i = 0; i < n; i++) {
#pragma omp atomic
      own[thread * STRIDE + values[i]]++;
    }
  }
  for (int i = 0; i < BINS * threads; i++) bins[i % BINS] += own[i / BINS * STRIDE + i % BINS];
  free(own);
}
