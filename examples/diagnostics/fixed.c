// The history stays on the host.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int n = 1 << 18, kept = 1 << 23, steps = 20;
  double *state = calloc(n, sizeof *state), *history = malloc(kept * sizeof *history);
  for (int i = 0; i < kept; i++) history[i] = -1;

#pragma omp target data map(tofrom: state[0:n])
  for (int step = 0; step < steps; step++) {
    history[step] = step;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) state[i] = state[i] / 2 + i % 11;
  }
  printf("%.6f %.0f\n", state[7], history[steps - 1]);
}
