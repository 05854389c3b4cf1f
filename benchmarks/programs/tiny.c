// tiny CONSTRUCTS THREADS: the smallest constructs, with two maps each. Each thread has its own
// data and, where there are enough, its own device. Prints the nanoseconds per construct.
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long each;

static void *work(void *number) {
  int device = (long)number % omp_get_num_devices();
  double in[8] = {1}, out[8] = {0};
  for (long i = 0; i < each; i++) {
#pragma omp target device(device) map(to: in[0:8]) map(tofrom: out[0:8])
    out[0] += in[0];
  }
  if (out[0] != each) exit(1);
  return NULL;
}

int main(int argc, char **argv) {
  long threads = atol(argv[2]);
  pthread_t others[threads];
  each = atol(argv[1]) / threads;
  double start = omp_get_wtime();
  for (long t = 1; t < threads; t++) pthread_create(others + t, NULL, work, (void *)t);
  work(0);
  for (long t = 1; t < threads; t++) pthread_join(others[t], NULL);
  printf("%.1f\n", (omp_get_wtime() - start) * 1e9 / (each * threads));
}
