// inside KERNEL COUNT: launches one of these kernels so often, on OMP_NUM_THREADS threads, after a
// few launches to warm up. Prints the nanoseconds of the median launch.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N = 1 << 20, WARM_UP = 3 };

#pragma omp declare target
static double x[N];
static long own[1 << 16];
#pragma omp end declare target

static void serial(void) {
#pragma omp target
  own[0]++;
}

static void parallel(void) {
#pragma omp target parallel
  own[32 * omp_get_thread_num()]++;
}

static void regions(void) {
#pragma omp target
  for (int i = 0; i < 100; i++) {
#pragma omp parallel
    own[32 * omp_get_thread_num()]++;
  }
}

// A program without any reduction shows that it pays nothing for them.
#ifdef REDUCTION
static void reduction(void) {
  long sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
  for (int i = 0; i < 64; i++) sum += i;
}
#endif

static void arithmetic(void) {
#pragma omp target parallel for
  for (int i = 0; i < N; i++)
    for (int k = 0; k < 32; k++) x[i] = 1 / (x[i] + 2);
}

static void atomics(void) {
#pragma omp target parallel
  {
    long *mine = own + 32 * omp_get_thread_num();
    for (int i = 0; i < 4 * N; i++) __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
  }
}

static void contended(void) {
#pragma omp target parallel for
  for (int i = 0; i < 2 * N; i++) __atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
}

static void critical(void) {
#pragma omp target parallel for
  for (int i = 0; i < N / 8; i++) {
#pragma omp critical
    own[0]++;
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int by_size(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
#define KERNEL(name) !strcmp(argv[1], #name) ? name :
  void (*kernel)(void) = KERNEL(serial) KERNEL(parallel) KERNEL(regions) KERNEL(arithmetic) KERNEL(atomics)
      KERNEL(contended) KERNEL(critical)
#ifdef REDUCTION
      KERNEL(reduction)
#endif
      abort;
  int count = atoi(argv[2]);
  double *times = malloc(count * sizeof *times);
  for (int i = 0; i < WARM_UP; i++) kernel();
  for (int i = 0; i < count; i++) {
    double start = now();
    kernel();
    times[i] = now() - start;
  }
  qsort(times, count, sizeof *times, by_size);
  printf("%.1f\n", 1e9 * times[count / 2]);
}
