// One kernel takes all the steps.
#include <stdio.h>

int main(void) {
  enum { N = 16, STEPS = 300000 };
  double x[N] = {0};

#pragma omp target map(tofrom: x)
  for (int step = 0; step < STEPS; step++)
    for (int i = 0; i < N; i++) x[i] = x[i] / 2 + (i + step) % 3;
  printf("%.6f\n", x[5]);
}
