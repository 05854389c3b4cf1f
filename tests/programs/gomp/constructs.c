// Each construct and kind of variable. The arrays are too large for libgomp to pack.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 5000 };
struct grid { int n; double *cells; };
double table[N];
#pragma omp declare target
double factor = 2;
#pragma omp end declare target

__attribute__((noinline)) static void solve(double *a, double *b, struct grid *grid, int n) {
  double local[N] = {1}, small[4] = {1}, sum = 0;
#pragma omp target data map(to: a[0:n]) map(from: b[0:n]) // @data
  for (int step = 0; step < 3; step++) {
    local[0] = table[0] = step;
#pragma omp target teams distribute parallel for num_teams(4) map(to: table, local, small) reduction(+: sum) // @step
    for (int i = 0; i < n; i++) sum += b[i] = a[i] + table[i] + local[i] + small[i % 4];
#pragma omp target update from(b[0:10]) // @update
  }
#pragma omp target map(to: a[0:n]) map(from: b[1:n - 1]) // @pointers
  for (int i = 1; i < n; i++) b[i] = a[i];
#pragma omp target map(grid->n, grid->cells[0:n]) // @members
  grid->cells[0] = grid->n;
#pragma omp target update to(factor) // @global
}

__attribute__((noinline)) static void branch(int which, double *a) {
  if (which) {
#pragma omp target map(a[0:N]) // @then
    a[0] += 1;
  } else {
#pragma omp target map(a[0:N]) // @else
    a[1] += 2;
  }
}

int main(int argc, char **argv) {
  double *x = calloc(N, 8), *y = calloc(N, 8), *z = calloc(N, 8);
  struct grid grid = {N, z};
  solve(x, y, &grid, N + argc / 9);
  for (int i = 0; i < 3; i++) branch((i + argc / 9) % 2, x);
#pragma omp target enter data map(to: z[0:N]) // @enter
#pragma omp target exit data map(always, from: z[0:N]) // @exit
#pragma omp target if(argc > 9) // @declined
  table[1]++;

  int device = omp_get_default_device(), host = omp_get_initial_device();
  double *memory = omp_target_alloc(800, device); // @alloc
  omp_target_memcpy(memory, x, 800, 0, 0, device, host); // @memcpy
  omp_target_free(memory, device);
  printf("%g\n", table[1]);
}
