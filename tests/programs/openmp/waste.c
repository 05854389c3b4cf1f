// waste CASE: one pattern of data movement, needless or only seeming so.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 4096, STEPS = 10 };
static double a[N], b[N], total;

static void fill(double *x, double value) {
  for (int i = 0; i < N; i++) x[i] = value + i;
}

static void duplicate(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(to: a) map(tofrom: total) // @duplicate
    total += a[step];
  }
}

static void update(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target update to(a) // @update
#pragma omp target map(tofrom: total)
    total += a[step];
  }
}

static void refetch(void) {
#pragma omp target data map(alloc: a)
  {
#pragma omp target
    for (int i = 0; i < N; i++) a[i] = -i;
    for (int step = 0; step < STEPS; step++) {
#pragma omp target update from(a) // @refetch
    }
  }
}

static void returned(void) {
#pragma omp target map(tofrom: total) // @returned
  total += a[1];
}

static void evicted(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom: a) // @evicted
    a[N - 1] += 1;
  }
}

static void threads(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom: a) nowait depend(inout: a) // @threads
    a[step] += 1;
  }
#pragma omp taskwait
}

static void unused(void) {
#pragma omp target map(to: a, b) map(tofrom: total) // @unused
  total += a[1];
}

static void late(void) {
#pragma omp target data map(alloc: a)
  {
#pragma omp target update to(a) // @overwritten
    fill(a, 5);
#pragma omp target update to(a)
#pragma omp target map(tofrom: total)
    total += a[1];
#pragma omp target update to(a) // @late
  }
}

static void leak(void) {
  for (int step = 0; step < 3; step++) {
#pragma omp target enter data map(to: a) // @leak
  }
#pragma omp target data map(to: a[8:16]) map(to: b)
#pragma omp target map(tofrom: total)
  total += a[9] + b[9];
#pragma omp target exit data map(release: a)
}

static void routines(void) {
  int host = omp_get_initial_device();
  for (int step = 0; step < STEPS; step++) {
    double *there = omp_target_alloc(sizeof a, 0); // @omp_alloc
    omp_target_memcpy(there, a, sizeof a, 0, 0, 0, host); // @omp_memcpy
#pragma omp target is_device_ptr(there) map(tofrom: total)
    total += there[step];
    omp_target_free(there, 0);
  }
}

static void large(void) {
  int n = 3 << 20;
  double *big = calloc(n, sizeof *big);
#pragma omp target data map(alloc: big[0:n])
  for (int step = 0; step < 6; step++) {
    if (step % 2) big[(step * 524287L) % n] = 1;
#pragma omp target update to(big[0:n]) // @large
#pragma omp target map(tofrom: total)
    total += big[step];
  }
}

static void at_times(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom: total)
    total += a[0];
    a[0] = step + 1;
#pragma omp target update to(a[0:16]) // @at_times
  }
}

static void elsewhere(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target device(1) map(tofrom: a)
    a[2] += 1;
  }
}

// None of the rest is waste.

static void histogram(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
    long counts[64] = {0};
#pragma omp target teams distribute parallel for reduction(+: counts[0:64])
    for (int i = 0; i < N; i++) counts[i % 64] += a[i] < 0;
    total += counts[1];
  }
}

static void zeros(void) {
  double *x = calloc(N, sizeof *x), *y = calloc(N, sizeof *y);
#pragma omp target map(to: x[0:N], y[0:N]) map(tofrom: total)
  total += x[1] + y[1];
  free(x);
  double *z = calloc(N, sizeof *z);
#pragma omp target map(to: z[0:N]) map(tofrom: total)
  total += z[1];
  int host = omp_get_initial_device();
  double *first = omp_target_alloc(sizeof a, 0), *second = omp_target_alloc(sizeof a, 0);
  omp_target_memcpy(first, y, sizeof a, 0, 0, 0, host);
  omp_target_memcpy(second, y, sizeof a, 0, 0, 0, host);
#pragma omp target is_device_ptr(first, second) map(tofrom: total)
  total += first[1] + second[1];
  omp_target_free(first, 0), omp_target_free(second, 0);
}

static void results(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
    int failed = 0;
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum, total) map(tofrom: failed)
    for (int i = 0; i < N; i++) {
      sum += a[i], total += 1;
      if (a[i] < 0) failed = 1;
    }
    printf("%d %.0f\n", failed, sum);
  }
}

static void reset(void) {
#pragma omp target data map(from: a)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target update to(a)
#pragma omp target map(tofrom: total)
    total += a[step] *= 3;
  }
}

static void checkpoint(void) {
#pragma omp target data map(tofrom: a)
  {
#pragma omp target
    a[1] += 1;
#pragma omp target update from(a)
#pragma omp target map(tofrom: total)
    total += a[1] += 1;
#pragma omp target update to(a)
#pragma omp target
    a[2] += a[1];
  }
}

static void sometimes(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target
    if (step % 4 == 3) a[step] = -1;
#pragma omp target update from(a)
  }
}

static void sections(void) {
#pragma omp target data map(to: a)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom: total)
    total += a[9];
    a[9] = -1;
#pragma omp target update to(a[0:16])
#pragma omp target map(tofrom: total)
    total += a[9];
    a[9] = 9;
#pragma omp target update to(a)
#pragma omp target map(tofrom: total)
    total += a[9];
  }
}

static void pointers(void) {
  struct { double *values; } holder = {b};
#pragma omp target data map(to: holder, holder.values[0:N])
#pragma omp target map(tofrom: total)
  total += holder.values[3];

  double *p = a;
#pragma omp target data map(to: p[0:N]) use_device_ptr(p)
#pragma omp target is_device_ptr(p) map(tofrom: total)
  total += p[3];

  static double c[N];
#pragma omp target data map(to: c)
  {
    double *there = omp_get_mapped_ptr(c, 0);
#pragma omp target is_device_ptr(there) map(tofrom: total)
    total += there[3];
  }
}

static void devices(void) {
  for (int device = 0; device < 2; device++) {
#pragma omp target device(device) map(to: a) map(tofrom: total)
    total += a[1];
  }
}

static void many(void) {
  static double c[N], d[N], e[N], f[N], g[N], h[N];
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(to: a, b, c, d, e, f, g, h) map(tofrom: total)
    total += a[step] + b[step] + c[step] + d[step] + e[step] + f[step] + g[step] + h[step];
  }
}

static void killed(void) {
#pragma omp target enter data map(to: a)
  abort();
}

int main(int argc, char **argv) {
  fill(a, 0), fill(b, 1);
#define CASE(name) if (!strcmp(argv[1], #name)) name();
  CASE(duplicate) CASE(update) CASE(refetch) CASE(returned) CASE(evicted) CASE(threads) CASE(unused) CASE(late) CASE(leak)
  CASE(routines) CASE(large) CASE(zeros) CASE(results) CASE(reset) CASE(checkpoint) CASE(sometimes) CASE(sections)
  CASE(at_times) CASE(elsewhere) CASE(histogram) CASE(pointers) CASE(devices) CASE(many) CASE(killed)
  printf("%.0f %.0f\n", total, a[2]);
}
