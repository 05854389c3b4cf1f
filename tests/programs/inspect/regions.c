// One target region for each thing that a device image tells. The regions are launched, and nothing is checked.
#include <omp.h>

enum { N = 1024 };
static double a[N], total;
static int counts[N];

#pragma omp declare target
__attribute__((noinline)) static void count(int *cell) {
#pragma omp atomic // @callee
  *cell += 1;
}

// It may be replaced at link time, so the compiler cannot run it on all threads.
__attribute__((weak, noinline)) void opaque(void) { __asm__ volatile(""); }
#pragma omp end declare target

static void combined(void) {
#pragma omp target teams distribute parallel for num_teams(8) thread_limit(96) // @combined
  for (int i = 0; i < N; i++) a[i] = i;
}

static void generic(void) {
#pragma omp target teams distribute // @generic
  for (int i = 0; i < 32; i++) {
    opaque();
#pragma omp parallel for
    for (int j = 0; j < 32; j++) a[32 * i + j] += j;
  }
}

static void turned(void) {
#pragma omp target teams distribute // @turned
  for (int i = 0; i < 32; i++) {
#pragma omp parallel for
    for (int j = 0; j < 32; j++) a[32 * i + j] += j;
  }
}

static void serial(void) {
#pragma omp target // @serial
  opaque();
}

static void reduce(void) {
  double sum = 0;
  int most = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : most) // @reduce
  for (int i = 0; i < N; i++) sum += a[i], most = counts[i] > most ? counts[i] : most;
  total = sum + most;
}

static void calls(void) {
#pragma omp target teams distribute parallel for // @calls
  for (int i = 0; i < N; i++) count(counts + i % 7);
}

static void add(void) {
#pragma omp target teams distribute parallel for map(total) // @add
  for (int i = 0; i < N; i++) {
#pragma omp atomic // @sum
    total += a[i];
  }
}

static void multiply(void) {
#pragma omp target teams distribute parallel for map(total) // @multiply
  for (int i = 0; i < N; i++) {
#pragma omp atomic // @product
    total *= a[i];
  }
}

// The runtime keeps the schedule with atomics in shared memory, where the user's sum lies too.
static void scheduled(void) {
#pragma omp target teams map(total) // @scheduled
  {
    double sum = 0;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < N; i++) {
#pragma omp atomic
      sum += a[i];
    }
    total = sum;
  }
}

// Its atomic is like those with which the runtime counts teams.
static void both(void) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) // @both
  for (int i = 0; i < N; i++) {
    sum += a[i];
#pragma omp atomic // @beside
    counts[i % 7] += i;
  }
  total = sum;
}

int main(int argc, char **argv) {
  combined(), generic(), turned(), serial(), reduce(), calls(), add(), multiply(), scheduled();
  if (argc > 1) both();
}
