// Regions that share from none to eleven variables, which their functions take as arguments.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REGION(use)                                           \
  _Pragma("omp parallel") {                                   \
    if ((uintptr_t)__builtin_frame_address(0) % 16) abort();  \
    _Pragma("omp single") { use; }                            \
  }

int main(void) {
  long sum = 0;
#pragma omp target map(tofrom: sum)
  {
    volatile long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10;
    REGION(puts("none"))
    REGION(a *= 3)
    REGION(a = a * 3 + b)
    REGION(a = (a * 3 + b) * 3 + c)
    REGION(a = ((a * 3 + b) * 3 + c) * 3 + d)
    REGION(a = (((a * 3 + b) * 3 + c) * 3 + d) * 3 + e)
    REGION(a = ((((a * 3 + b) * 3 + c) * 3 + d) * 3 + e) * 3 + f)
    REGION(a = (((((a * 3 + b) * 3 + c) * 3 + d) * 3 + e) * 3 + f) * 3 + g)
#pragma omp parallel reduction(+: sum)
    sum += a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
  }
  printf("%ld\n", sum);
}
