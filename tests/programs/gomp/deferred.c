// Constructs that wait for a task of the host, which takes 50 ms. They take next to no time themselves.
#include <stdio.h>
#include <unistd.h>

int a[10000];

int main(void) {
  int copy[40] = {3};
#pragma omp target enter data map(alloc: a)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out: a)
    usleep(50000), a[0] = 1;
#pragma omp target update to(a) nowait depend(inout: a) // @update
#pragma omp target depend(inout: a) firstprivate(copy) // @waits
    a[0] += copy[0]++;
#pragma omp target nowait depend(inout: a) firstprivate(copy) // @later
    a[0] += copy[0];
    copy[0] = 100;
  }
#pragma omp target exit data map(delete: a)
  printf("%d\n", a[0]);
}
