// The allocation is a tail call, and so returns to a module that was not linked with libgomp.
#include <omp.h>
#include <stdio.h>

#ifdef LIBRARY
void *allocate(long bytes) { return omp_target_alloc(bytes, 0); }

int send_to(void *to, void *from, long bytes) { return omp_target_memcpy(to, from, bytes, 0, 0, 0, omp_get_initial_device()); }
#else
void *allocate(long bytes);

int main(void) {
  int x = 0;
#pragma omp target map(x)
  x = 1;
  printf("%d\n", x + (allocate(4096) != NULL));
}
#endif
