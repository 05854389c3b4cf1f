// deferred STEPS: waits in each way for `nowait` regions, and for tasks of the host.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int a = 0, on_host = 0;
  for (int i = 0; i < atoi(argv[1]); i++) {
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
  printf("%d %d\n", a, on_host);
}
