// A data region sends the table once.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int n = 1 << 23, frames = 25;
  double *coeff = malloc(n * sizeof *coeff), total = 0;
  for (int i = 0; i < n; i++) coeff[i] = i % 7;

#pragma omp target data map(to: coeff[0:n])
  for (int frame = 0; frame < frames; frame++) {
#pragma omp target teams distribute parallel for map(to: coeff[0:n]) reduction(+: total)
    for (int i = frame; i < n; i += frames) total += coeff[i] * frame;
  }
  printf("%.0f\n", total);
}
