// named STEPS: two regions in a file whose name a spreadsheet would run. The second falls back to the host.
#include <offscope.h>
#include <omp.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int sum = 0, rank = atoi(getenv("PMI_RANK") ?: "0"), steps = atoi(argv[1]) * (rank + 1), terms[4] = {1};
#line 20 "=SUM(1,\"2\").c"
  offscope_push("solve"), offscope_push("sum");
  for (int step = 0; step < steps; step++) {
#pragma omp target map(tofrom: sum) map(to: terms[0:4])
    sum += terms[0];
  }
  offscope_pop(), offscope_pop();
#pragma omp target device(omp_get_initial_device()) map(tofrom: sum)
  sum -= steps;
  return sum;
}
