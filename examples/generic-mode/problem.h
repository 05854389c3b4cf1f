// Scales each row of a matrix by its first entry, and reports the rows in which that is zero.
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4096, COLUMNS = 1024, STEPS = 20 };

static double *make_matrix(void) {
  double *matrix = malloc(sizeof *matrix * ROWS * COLUMNS);
  for (int i = 0; i < ROWS * COLUMNS; i++) matrix[i] = 1 + i % 13;
  return matrix;
}

static int judge(const double *scaled) {
  double sum = 0;
  for (int i = 0; i < ROWS * COLUMNS; i++) sum += scaled[i];
  printf("the scaled entries add up to %.6e\n", sum);
  return 0;
}
