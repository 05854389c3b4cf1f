// Wastes nothing, though what is outside the pauses alone would look like waste of each kind.
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

#define CONTROL(command) omp_control_tool(omp_control_tool_##command, 0, NULL)

int main(void) {
  static int a[1000], b[1000];
  CONTROL(pause);
#pragma omp target map(from: b)
  b[0] = 1;
  CONTROL(start);
#pragma omp target data map(to: a)
  {
    CONTROL(pause), CONTROL(pause);
#pragma omp target map(tofrom: b)
    b[0] += ++a[0];
    usleep(1000000);
    CONTROL(start);
#pragma omp target update to(a)
#pragma omp target // @seen
    a[1] += a[0] + 1;
#pragma omp target update from(a)
#pragma omp target enter data map(to: b)
    CONTROL(end), CONTROL(start);
  }
#pragma omp target
  b[0]++;
#pragma omp target exit data map(from: b)
  printf("%d %d\n", a[1], b[0]);
}
