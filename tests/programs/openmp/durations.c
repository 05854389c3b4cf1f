// Ninety kernels of 1 ms and ten of 5 ms, timed from inside and from outside.
#include <omp.h>
#include <stdio.h>

int main(void) {
  for (int i = 0; i < 100; i++) {
    double seconds = i % 10 == 9 ? 5e-3 : 1e-3, outside = omp_get_wtime();
#pragma omp target map(tofrom: seconds)
    {
      double start = omp_get_wtime();
      while (omp_get_wtime() - start < seconds) {}
      seconds = omp_get_wtime() - start;
    }
    printf("%.0f %.0f\n", seconds * 1e9, (omp_get_wtime() - outside) * 1e9);
  }
}
