// Each step maps the vectors that it needs, so all of them cross to the device in every iteration.
#include "problem.h"

static double apply(const double *p, double *q, int n) {
  double curvature = 0;
#pragma omp target teams distribute parallel for map(to: p[0:n]) map(from: q[0:n]) reduction(+: curvature)
  for (int i = 0; i < n; i++) {
    q[i] = stencil(p, i);
    curvature += p[i] * q[i];
  }
  return curvature;
}

static double advance(double *u, double *r, const double *p, const double *q, double step, int n) {
  double square = 0;
#pragma omp target teams distribute parallel for map(tofrom: u[0:n], r[0:n]) map(to: p[0:n], q[0:n]) reduction(+: square)
  for (int i = 0; i < n; i++) {
    u[i] += step * p[i];
    r[i] -= step * q[i];
    square += r[i] * r[i];
  }
  return square;
}

static void turn(double *p, const double *r, double weight, int n) {
#pragma omp target teams distribute parallel for map(tofrom: p[0:n]) map(to: r[0:n])
  for (int i = 0; i < n; i++) p[i] = r[i] + weight * p[i];
}

int main(void) {
  int n = CELLS;
  double *u = calloc(4 * n, sizeof *u), *r = u + n, *p = r + n, *q = p + n;
  double square = start(r, p), goal = square * TOLERANCE * TOLERANCE;

  for (int iteration = 0; iteration < MAX_ITERATIONS && square > goal; iteration++) {
    double previous = square;
    square = advance(u, r, p, q, previous / apply(p, q, n), n);
    turn(p, r, square / previous, n);
  }
  return judge(u);
}
