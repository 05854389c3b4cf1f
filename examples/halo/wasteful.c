// The boundary is a column of the grid, and is sent one element at a time.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int rows = 4096, columns = 16, n = rows * columns, steps = 100;
  double *grid = calloc(n, sizeof *grid);

#pragma omp target data map(tofrom: grid[0:n])
  for (int step = 1; step <= steps; step++) {
    for (int row = 0; row < rows; row++) {
      grid[row * columns] = row + step;
#pragma omp target update to(grid[row * columns:1])
    }
#pragma omp target teams distribute parallel for
    for (int row = 0; row < rows; row++)
      for (int i = row * columns + 1; i < (row + 1) * columns; i++) grid[i] = (grid[i] + grid[i - 1]) / 2;
  }
  printf("%.6f\n", grid[n - 1]);
}
