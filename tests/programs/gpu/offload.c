// OpenMP's ways of launching and copying, for a GPU. With an argument, the result is not checked.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp declare target
double factor = 1;
#pragma omp end declare target

int main(int argc, char **argv) {
  int n = 1 << 22;
  double *a = calloc(n, 8), *b = calloc(n, 8), sum = 0, small[4] = {1, 2, 3, 4};
  factor = 2;
#pragma omp target update to(factor) // @update
#pragma omp target data map(to: a[0:n]) map(from: b[0:n]) // @data
  {
    for (int step = 0; step < 10; step++) {
#pragma omp target teams distribute parallel for num_teams(512) thread_limit(128) // @step
      for (int i = 0; i < n; i++) b[i] = a[i] += factor;
    }
#pragma omp target teams distribute parallel for reduction(+: sum) // @reduce
    for (int i = 0; i < n; i++) sum += b[i];
  }
  for (int step = 0; step < 3; step++) {
#pragma omp target map(tofrom: small) nowait depend(inout: small) // @nowait
    small[0] += 1;
  }
#pragma omp taskwait

  int host = omp_get_initial_device();
  double *raw = omp_target_alloc(64, 0);
  omp_target_memcpy(raw, small, 32, 0, 0, 0, host); // @memcpy
  omp_target_memcpy(raw, raw, 32, 32, 0, 0, 0);
  omp_target_free(raw, 0);
  return argc == 1 && (sum != 20.0 * n || b[n - 1] != 20 || small[0] != 4);
}
