// The forcing is sent only when a kernel is about to apply it.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int n = 1 << 22, cells = 1 << 16, steps = 200;
  double *forcing = calloc(n, sizeof *forcing), *heat = calloc(cells, sizeof *heat);
  for (int i = 0; i < n; i++) forcing[i] = i % 3;

#pragma omp target data map(alloc: forcing[0:n]) map(tofrom: heat[0:cells])
  for (int step = 1; step <= steps; step++) {
    forcing[step * 64] += step;
    if (step % 10 == 0) {
#pragma omp target update to(forcing[0:n])
#pragma omp target teams distribute parallel for
      for (int i = 0; i < cells; i++) heat[i] += forcing[i * 64];
    }
  }
  printf("%.0f\n", heat[1] + heat[steps]);
}
