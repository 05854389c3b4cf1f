// Every product is added atomically, which for a double is a compare-and-swap loop.
// Run it with `offscope run --atomics`.
#include "problem.h"

static double dot(const double *x, const double *y, int n) {
  double sum = 0;
#pragma omp target parallel for map(to: x[0:n], y[0:n]) map(tofrom: sum)
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    sum += x[i] * y[i];
  }
  return sum;
}
