// deferred STEPS: waits in each way for `nowait` regions, and for tasks of the host.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void work(int steps) {
  int a = 0, on_host = 0;
  for (int i = 0; i < steps; i++) {
#pragma omp target nowait map(tofrom: a)
    a++;
#pragma omp taskwait // @all
  }
#pragma omp task shared(on_host)
  on_host++;
#pragma omp taskwait
#pragma omp taskgroup // @group
  {
#pragma omp target nowait map(tofrom: a)
    usleep(200000);
  }
#pragma omp target nowait map(tofrom: a) depend(out: a)
  a++;
#pragma omp target map(tofrom: a) depend(in: a) // @depend
  a++;
#pragma omp taskwait // @last

  // These waits are the host's own work.
#pragma omp target nowait map(tofrom: a)
  a++;
#pragma omp taskloop reduction(+: on_host)
  for (int i = 0; i < 10; i++) on_host += i;
#pragma omp taskwait
#pragma omp target nowait map(tofrom: a) depend(out: a)
  a++;
#pragma omp task shared(a, on_host) depend(in: a)
  on_host += a;
#pragma omp taskwait
  printf("%d %d\n", a, on_host);
}

// Outside a parallel region, libomp fails on this mix of tasks.
int main(int argc, char **argv) {
#pragma omp parallel num_threads(2)
#pragma omp single
  work(atoi(argv[1]));
}
