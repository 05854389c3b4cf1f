// Reductions beside time that is not theirs.
#include "busy.h"

int main(void) {
  long sum = 0, most = 0, count = 0, bins[256] = {0};
  for (int round = 0; round < 20; round++) {
#pragma omp target parallel reduction(max: most) map(tofrom: sum) // @around
    {
#pragma omp for reduction(+: sum)
      for (int i = 0; i < 2; i++) usleep(5000), sum += i, most = i;
    }
  }

#pragma omp target parallel map(tofrom: bins)
  for (int round = 0; round < 20000; round++) {
#pragma omp for nowait reduction(+: bins) // @nowait
    for (int i = 0; i < 64; i++) bins[i] += i;
  }

#pragma omp target parallel map(tofrom: sum, count)
  {
#pragma omp for nowait reduction(+: sum)
    for (int i = 0; i < 2; i++) usleep(1000), sum += i;
    FOR_SECONDS(0.1) __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  }

#pragma omp target parallel map(tofrom: sum)
  {
#pragma omp masked
    usleep(500000);
#pragma omp for reduction(+: sum) // @late
    for (int i = 0; i < 2; i++) usleep(50000), sum += i;
  }
}
