// The boundary is packed, sent in one copy, and put in place by the kernel.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int rows = 4096, columns = 16, n = rows * columns, steps = 100;
  double *grid = calloc(n, sizeof *grid), *edge = malloc(rows * sizeof *edge);

#pragma omp target data map(tofrom: grid[0:n]) map(alloc: edge[0:rows])
  for (int step = 1; step <= steps; step++) {
    for (int row = 0; row < rows; row++) edge[row] = row + step;
#pragma omp target update to(edge[0:rows])
#pragma omp target teams distribute parallel for
    for (int row = 0; row < rows; row++) {
      grid[row * columns] = edge[row];
      for (int i = row * columns + 1; i < (row + 1) * columns; i++) grid[i] = (grid[i] + grid[i - 1]) / 2;
    }
  }
  printf("%.6f\n", grid[n - 1]);
}
