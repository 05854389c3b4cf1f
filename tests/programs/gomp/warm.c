// A constructor waits for a thread that meets new constructs, while `dlopen` holds the loader's lock.
#include <omp.h>
#include <stdio.h>

__attribute__((constructor)) static void warm(void) {
  int x = 0;
  // The runtime opens its plugins here.
#pragma omp target map(x)
  x++;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num()) {
#pragma omp target data map(x)
#pragma omp target map(x) // @worker
    x++;
    omp_target_free(omp_target_alloc(64, 0), 0);
  }
  printf("%d\n", x);
}
