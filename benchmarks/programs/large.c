// large STEPS MIB resident|mapped: two large transfers in each step, one each way, whose contents always change.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  long steps = atol(argv[1]), n = atof(argv[2]) * (1 << 20) / sizeof(double);
  double *data = malloc(n * sizeof *data);
  for (long i = 0; i < n; i++) data[i] = i;
#pragma omp target data map(alloc: data[0:n]) if(!strcmp(argv[3], "resident"))
  for (long step = 0; step < steps; step++) {
    data[step % n] += 1;
#pragma omp target map(always, tofrom: data[0:n])
    data[n - 1] += 1;
  }
  printf("%.0f\n", data[n - 1]);
}
