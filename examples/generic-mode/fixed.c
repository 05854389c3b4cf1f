// One construct covers both loops, and the first column's thread makes the call. The kernel runs in SPMD mode.
#include "problem.h"

static void scale(const double *matrix, double *scaled) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++) {
      double pivot = matrix[row * COLUMNS];
      if (pivot == 0 && column == 0) printf("row %d has no pivot\n", row);
      scaled[row * COLUMNS + column] = matrix[row * COLUMNS + column] / pivot;
    }
}

int main(void) {
  double *matrix = make_matrix(), *scaled = malloc(sizeof *scaled * ROWS * COLUMNS);
#pragma omp target data map(to: matrix[0:ROWS * COLUMNS]) map(from: scaled[0:ROWS * COLUMNS])
  for (int step = 0; step < STEPS; step++) scale(matrix, scaled);
  return judge(scaled);
}
