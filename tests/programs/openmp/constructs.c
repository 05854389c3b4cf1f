// Each kind of construct, and each way of naming data in a clause.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp declare target
int table[16];
#pragma omp end declare target

struct grid {
  double spacing[4];
  int cells[100];
  double *values;
};

int main(void) {
  int n = 1000, *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b), sum = 0, weights[5] = {1, 2, 3, 4, 5};
  static int field[64];
  struct grid g = {.values = calloc(50, sizeof(double))};

  for (int i = 0; i < 3; i++) {
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(3) map(to: a[0:n]) map(from: b[0:n]) // @loop
    for (int j = 0; j < n; j++) b[j] = a[j] + j;
  }
#pragma omp target data map(tofrom: a[0:n]) map(alloc: b[0:n]) // @data
  {
#pragma omp target update to(b[10:20]) // @update
#pragma omp target map(always, to: a[0:n]) firstprivate(weights) // @always
    a[0] = b[10] + weights[4];
  }
#pragma omp target enter data map(to: field) // @enter
#pragma omp target update from(field[0:4:2]) // @strided
#pragma omp target exit data map(from: field) // @exit

  table[3] = 7;
#pragma omp target update to(table) // @table
#pragma omp target map(tofrom: sum) // @implicit
  sum = table[3] + weights[0];

#pragma omp target map(to: g.spacing, g.values[0:50]) map(from: g.cells) // @members
  g.cells[0] = 1 + g.spacing[0] + g.values[0];

#pragma omp target device(2) map(tofrom: sum) // @third
  sum += 1;
  printf("%d %d %d %d\n", a[0], b[999], sum, g.cells[0]);
}
