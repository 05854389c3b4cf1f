// Poisson's equation on the unit square, with zero on the boundary, for conjugate gradients.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256, CELLS = SIDE * SIDE, MAX_ITERATIONS = 2000 };
static const double TOLERANCE = 1e-8;

#pragma omp declare target
// One cell of the five-point Laplacian of v, times minus the square of the spacing.
static inline double stencil(const double *v, int cell) {
  int row = cell / SIDE, column = cell % SIDE;
  return 4 * v[cell] - (row > 0 ? v[cell - SIDE] : 0) - (row < SIDE - 1 ? v[cell + SIDE] : 0) -
         (column > 0 ? v[cell - 1] : 0) - (column < SIDE - 1 ? v[cell + 1] : 0);
}
#pragma omp end declare target

static double exact(int cell) {
  double x = (cell % SIDE + 1.0) / (SIDE + 1), y = (cell / SIDE + 1.0) / (SIDE + 1);
  return x * (1 - x) * y * (1 - y) * exp(x + y);
}

// Sets the residual and the first direction for a guess of zero. Returns the residual's square.
static double start(double *r, double *p) {
  double square = 0;
  for (int i = 0; i < CELLS; i++) p[i] = exact(i);
  for (int i = 0; i < CELLS; i++) r[i] = stencil(p, i);
  for (int i = 0; i < CELLS; i++) p[i] = r[i], square += r[i] * r[i];
  return square;
}

static int judge(const double *u) {
  double worst = 0;
  for (int i = 0; i < CELLS; i++) worst = fmax(worst, fabs(u[i] - exact(i)));
  printf("%s: the centre is at %.6f\n", worst < 1e-6 ? "solved" : "not solved", u[CELLS / 2 + SIDE / 2]);
  return worst >= 1e-6;
}
