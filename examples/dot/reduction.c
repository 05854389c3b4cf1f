// Each thread sums its own products, and the sums are combined once.
#include "problem.h"

static double dot(const double *x, const double *y, int n) {
  double sum = 0;
#pragma omp target parallel for map(to: x[0:n], y[0:n]) reduction(+: sum)
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}
