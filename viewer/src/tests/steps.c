// steps [wait]: a few constructs that are long enough to be seen whole, however busy the machine. `table`
// never changes, and is sent in every step. With an argument, it stops half-way until its input ends.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 1 << 16, STEPS = 4 };

static void smooth(double *field, const double *table, int n, int step) {
#pragma omp target map(tofrom: field[0:n]) map(to: table[0:n]) // smooth
  {
    field[step] += table[step];
    usleep(200000 + 50000 * step);
  }
}

static void check(double *field, int n) {
#pragma omp target map(tofrom: field[0:n]) // check
  {
    field[n - 1] = field[0];
    usleep(400000);
  }
}

int main(int argc, char **argv) {
  double *field = calloc(N, sizeof *field), *table = malloc(N * sizeof *table);
  for (int i = 0; i < N; i++) table[i] = i + 1;
  for (int step = 0; step < STEPS; step++) {
    field[N / 2] = step;
    smooth(field, table, N, step);
  }
  if (argc > 1) {
    puts("half-way");
    fflush(stdout);
    while (getchar() != EOF) {}
  }
  field[N / 2] = STEPS;
  check(field, N);
  return field[N - 1] != 1;
}
