// Has no OpenMP runtime, and would use one if it were there.
#include <stdlib.h>

void *omp_target_alloc(size_t bytes, int device) __attribute__((weak));
void omp_target_free(void *memory, int device) __attribute__((weak));

int main(void) {
  char *memory = omp_target_alloc ? omp_target_alloc(64, 0) : malloc(64);
  if (!memory) return 1;
  omp_target_free ? omp_target_free(memory, 0) : free(memory);
}
