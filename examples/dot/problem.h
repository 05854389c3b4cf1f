// The dot product of two vectors, whose small whole numbers sum exactly in any order.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 1 << 19 };
static const double SECONDS = 0.3;

static double dot(const double *x, const double *y, int n);

int main(void) {
  double *x = malloc(2 * LENGTH * sizeof *x), *y = x + LENGTH, expected = 0, found;
  for (int i = 0; i < LENGTH; i++) expected += (x[i] = i % 7) * (y[i] = i % 5);
#pragma omp target data map(to: x[0:LENGTH], y[0:LENGTH])
  {
    // The versions differ a hundredfold in speed, so each runs for a time, and the report has its count.
    double end = omp_get_wtime() + SECONDS;
    do found = dot(x, y, LENGTH);
    while (found == expected && omp_get_wtime() < end);
  }
  printf("%.0f\n", found);
  return found != expected;
}
