// One kernel for each form of reduction, with the number of threads that OMP_NUM_THREADS gives.
// It writes the mean and the longest of the threads' times in the first to `worked`.
#include "busy.h"

typedef struct { long value; } Slow;
#pragma omp declare reduction(slowly: Slow: (usleep(20000), omp_out.value += omp_in.value)) initializer(omp_priv = {0})

int main(void) {
  int threads = omp_get_max_threads(), count = 0, size = 1 << 20, *bins = calloc(size, sizeof *bins);
  double worked[threads], sum = 0, other = 0, mean = 0, longest = 0;
  Slow slow = {0};

#pragma omp target parallel for map(from: worked) map(tofrom: other) reduction(+: sum) // @uneven
  for (int i = 0; i < threads; i++) {
    double start = omp_get_wtime();
    usleep(i == 0 ? 200000 : 20000);
    sum += 0.1 * i;
    worked[i] = omp_get_wtime() - start;
  }

#pragma omp target teams distribute parallel for num_teams(2) reduction(+: sum) // @teams
  for (int i = 0; i < 4; i++) usleep(20000), sum += i;

#pragma omp target parallel for reduction(slowly: slow) // @slow
  for (int i = 0; i < threads; i++) slow.value += i;

#pragma omp target parallel map(tofrom: sum, count) // @outer
  {
    usleep(200000);
    for (int round = 0; round < 3; round++) {
#pragma omp for schedule(dynamic) reduction(+: sum) // @inner
      for (int i = 0; i < 100; i++) sum += i;
    }
#pragma omp for reduction(+: count) nowait // @nowait
    for (int i = 0; i < 100; i++) count++;
    usleep(200000);
  }

  for (int round = 0; round < 100; round++) {
#pragma omp target parallel for reduction(+: bins[0:1 << 18]) // @array
    for (int i = 0; i < 100; i++) bins[i * i]++;
  }

  for (int round = 0; round < 100; round++) {
#pragma omp target parallel for num_threads(1) map(tofrom: bins[0:size]) reduction(+: bins[0:1]) // @tiny
    for (int i = 0; i < 4; i++) bins[0]++;
  }

  for (int i = 0; i < threads; i++) mean += worked[i] / threads, longest = longest > worked[i] ? longest : worked[i];
  fprintf(fopen("worked", "w"), "[%.0f, %.0f]", 1e9 * mean, 1e9 * longest);
  printf("%.3f %d %ld %d\n", sum, count, slow.value, bins[81]);
}
