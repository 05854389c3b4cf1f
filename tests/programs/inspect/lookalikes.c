// The user's atomics, in places where they look like the runtime's. Nothing is launched.
#include <omp.h>
#include <stdio.h>

#pragma omp declare target
long tickets;

// It may be replaced at link time, so it is not inlined.
__attribute__((weak, noinline)) void omp_tally(int *cell) {
#pragma omp atomic
  *cell += 2;
}
#pragma omp end declare target

void named(int *cell, int n) {
#pragma omp target teams distribute parallel for map(cell[0 : 1])
  for (int i = 0; i < n; i++) omp_tally(cell);
}

void printing(long *sums, int n) {
#pragma omp target teams map(sums[0 : n])
  {
    long sum = 0;
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
#ifndef __AMDGCN__
      if (i == 77) printf("%d\n", i);
#endif
#pragma omp atomic
      sum += i;
    }
    sums[omp_get_team_num()] = sum;
  }
}

void ordered(int n) {
#pragma omp target teams distribute parallel for schedule(dynamic)
  for (int i = 0; i < n; i++) {
#pragma omp atomic seq_cst // @strong
    tickets += i;
  }
}

int main(void) {}
