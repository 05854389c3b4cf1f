// The routines that allocate and copy, on two devices.
#include <omp.h>
#include <stdio.h>

// At -O2 this ends in a jump, so that the return address is in its caller.
__attribute__((noinline)) void *clear(void *to) {
  return omp_target_memset(to, 0, 24, 0); // @tail
}

int main(void) {
  int host = omp_get_initial_device();
  int data[8][8] = {{1, 2, 3}}, back[8][8] = {{0}};
  size_t volume[] = {3, 4}, origin[] = {0, 0}, shape[] = {8, 8};
  int *first = omp_target_alloc(256, 0), *second = omp_target_alloc(256, 1);

  omp_target_memset(first, 0, 256, 0); // @memset
  omp_target_memcpy(first, data, 200, 0, 0, 0, host); // @up
  clear(first + 32);
  omp_target_memcpy(second, first, 256, 0, 0, 1, 0); // @across
  omp_target_memcpy_rect(back, second, 4, 2, volume, origin, origin, shape, shape, host, 1); // @rect
  omp_target_memcpy_async(first, data, 40, 0, 0, 0, host, 0, NULL); // @async
  omp_target_memcpy_rect_async(second, data, 4, 2, volume, origin, origin, shape, shape, 1, host, 0, NULL); // @async_rect
#pragma omp taskwait
  omp_target_free(first, 0);
  omp_target_free(second, 1);
  printf("%d %d\n", back[0][0], back[0][2]);
}
