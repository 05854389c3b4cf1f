// Each step sets up the work arrays on the device, and takes them down again.
#include <stdio.h>
#include <stdlib.h>

enum { ARRAYS = 64, N = 512, STEPS = 3000 };
static double **work;

static void set_up(void) {
  for (int k = 0; k < ARRAYS; k++) {
#pragma omp target enter data map(alloc: work[k][0:N])
  }
}

static void take_down(void) {
  for (int k = 0; k < ARRAYS; k++) {
#pragma omp target exit data map(release: work[k][0:N])
  }
}

static double solve(int step) {
  double sum = 0;
#pragma omp target map(tofrom: sum)
  for (int k = 0; k < ARRAYS; k++) {
    for (int i = 0; i < N; i++) work[k][i] = (i + k + step) % 5;
    for (int i = 1; i < N; i++) sum += work[k][i] * work[k][i - 1];
  }
  return sum;
}

int main(void) {
  double total = 0;
  work = malloc(ARRAYS * sizeof *work);
  for (int k = 0; k < ARRAYS; k++) work[k] = malloc(N * sizeof **work);
#pragma omp target data map(alloc: work[0:ARRAYS])
  for (int step = 0; step < STEPS; step++) {
    set_up();
    total += solve(step);
    take_down();
  }
  printf("%.0f\n", total);
}
