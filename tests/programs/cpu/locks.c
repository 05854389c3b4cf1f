// Threads wait for a critical section and for a lock, and write how long they did to `waited`.
// Other locks are each thread's own.
#include "busy.h"

int main(void) {
  double waited[2] = {0};
  omp_lock_t locks[3];
#pragma omp target parallel map(tofrom: waited) map(alloc: locks) // @kernel
  {
#pragma omp single
    for (int i = 0; i < 3; i++) omp_init_lock(locks + i);
    for (int i = 0; i < 5; i++) {
#pragma omp barrier
      double start = omp_get_wtime();
#pragma omp critical // @critical
      waited[0] += omp_get_wtime() - start, usleep(10000);
    }
    for (int i = 0; i < 3; i++) {
#pragma omp barrier
      double start = omp_get_wtime();
      omp_set_lock(locks + 2); // @lock
      waited[1] += omp_get_wtime() - start, usleep(30000);
      omp_unset_lock(locks + 2);
    }
  }
#pragma omp target parallel map(alloc: locks)
  {
    omp_lock_t *own = locks + THREAD;
    omp_init_lock(own);
    FOR_SECONDS(0.15) {
      omp_set_lock(own); // @own
      omp_unset_lock(own);
    }
  }
  // Each thread has every other lock, so their addresses are interleaved.
  omp_nest_lock_t many[64];
#pragma omp target parallel map(alloc: many)
  {
    for (int i = THREAD; i < 64; i += 2) omp_init_nest_lock(many + i);
    FOR_SECONDS(0.15) {
      omp_nest_lock_t *own = many + i % 32 * 2 + THREAD;
      omp_set_nest_lock(own); // @interleaved
      if (omp_test_nest_lock(own) != 2) abort();
      omp_unset_nest_lock(own), omp_unset_nest_lock(own);
    }
  }
  fprintf(fopen("waited", "w"), "[%.0f, %.0f]", 1e9 * waited[0], 1e9 * waited[1]);
}
