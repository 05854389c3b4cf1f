// Runs a region for 30 ms by its own clock, and prints how long the construct took.
#include <omp.h>
#include <stdio.h>

int main(void) {
  omp_get_num_devices();
  double start = omp_get_wtime();
#pragma omp target
  for (double began = omp_get_wtime(); omp_get_wtime() < began + 0.03;) {}
  printf("%.0f\n", (omp_get_wtime() - start) * 1e9);
}
