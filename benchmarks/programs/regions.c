// regions COUNT THREADS [nowait]: the smallest regions, with two maps each, on the default device or
// the host. Each thread has its own data.
#include <pthread.h>
#include <stdlib.h>

static long each, nowait;

static void *work(void *unused) {
  double in[8] = {1}, out[8] = {0};
  for (long i = 0; i < each; i++) {
    if (nowait) {
#pragma omp target nowait map(to: in) map(tofrom: out)
      out[0] += in[0];
#pragma omp taskwait
    } else {
#pragma omp target map(to: in) map(tofrom: out)
      out[0] += in[0];
    }
  }
  if (out[0] != each) exit(1);
  return NULL;
}

int main(int argc, char **argv) {
  long threads = atol(argv[2]);
  pthread_t others[threads];
  each = atol(argv[1]) / threads, nowait = argc > 3;
  for (long t = 1; t < threads; t++) pthread_create(others + t, NULL, work, NULL);
  work(NULL);
  for (long t = 1; t < threads; t++) pthread_join(others[t], NULL);
}
