#include <stdio.h>

int main(void) {
  int a[64] = {0}, b[32] = {0};
#pragma omp target enter data map(to: a, b) nowait depend(out: a, b) // @enter
  for (int i = 0; i < 20; i++) {
#pragma omp target nowait depend(inout: a) // @a
    a[0] += 1;
#pragma omp target nowait depend(in: a) depend(inout: b) // @b
    b[0] += a[0];
  }
#pragma omp target update from(a) nowait depend(inout: a) // @update
#pragma omp target exit data map(from: b) map(delete: a) nowait depend(inout: a, b) // @exit
#pragma omp taskwait
  printf("%d %d\n", a[0], b[0]);
}
