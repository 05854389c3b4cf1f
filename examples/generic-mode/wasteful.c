// A call that only one thread may make stands between `teams` and `parallel`, so on a GPU the kernel runs in generic mode.
#include "problem.h"

static void scale(const double *matrix, double *scaled) {
#pragma omp target teams distribute
  for (int row = 0; row < ROWS; row++) {
    double pivot = matrix[row * COLUMNS];
    if (pivot == 0) printf("row %d has no pivot\n", row);
#pragma omp parallel for
    for (int column = 0; column < COLUMNS; column++) scaled[row * COLUMNS + column] = matrix[row * COLUMNS + column] / pivot;
  }
}

int main(void) {
  double *matrix = make_matrix(), *scaled = malloc(sizeof *scaled * ROWS * COLUMNS);
#pragma omp target data map(to: matrix[0:ROWS * COLUMNS]) map(from: scaled[0:ROWS * COLUMNS])
  for (int step = 0; step < STEPS; step++) scale(matrix, scaled);
  return judge(scaled);
}
