// The dot product of two vectors, whose small whole numbers sum exactly in any order.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LENGTH = 1 << 19 };

static double dot(const double *x, const double *y, int n);

int main(void) {
  double *x = malloc(2 * LENGTH * sizeof *x), *y = x + LENGTH, expected = 0, found;
  for (int i = 0; i < LENGTH; i++) expected += (x[i] = i % 7) * (y[i] = i % 5);
#pragma omp target data map(to: x[0:LENGTH], y[0:LENGTH])
  {
    // The versions differ a hundredfold in speed, so each gets a tenth of a second of every thread.
    clock_t end = clock() + omp_get_max_threads() * CLOCKS_PER_SEC / 10;
    do found = dot(x, y, LENGTH);
    while (found == expected && clock() < end);
  }
  printf("%.0f\n", found);
  return found != expected;
}
