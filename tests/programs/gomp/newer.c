// Probes for routines that libgomp 12 lacks. With an argument, it fails unless it finds them.
#include <assert.h>
#include <omp.h>
#include <string.h>

void *omp_target_memset(void *, int, size_t, int) __attribute__((weak));
int omp_target_memcpy_async(void *, const void *, size_t, size_t, size_t, int, int, int, omp_depend_t *)
    __attribute__((weak));
typedef const size_t *Sizes;
int omp_target_memcpy_rect_async(void *, const void *, size_t, int, Sizes, Sizes, Sizes, Sizes, Sizes, int, int, int,
                                 omp_depend_t *) __attribute__((weak));
void *omp_get_mapped_ptr(const void *, int) __attribute__((weak));

int main(int argc, char **argv) {
  if (!omp_target_memset) return argc > 1;
  int host = omp_get_initial_device();
  char *memory = omp_target_alloc(1000, 0), back[300] = {0};
  assert(omp_target_memset(memory, 7, 1000, 0) == memory);                   // @fill
  assert(!omp_target_memcpy_async(back, memory, 200, 100, 800, host, 0, 0, 0)); // @copy
  assert(back[99] == 0 && back[100] == 7 && back[299] == 7);
  size_t volume = 10, offset = 5, shape = 300;
  assert(!omp_target_memcpy_rect_async(back, memory, 1, 1, &volume, &offset, &offset, &shape, &shape, host, 0, 0, 0));
  assert(back[4] == 0 && back[5] == 7 && back[15] == 0);
  assert(omp_get_mapped_ptr(back, host) == back);
  assert(host == 0 || !omp_get_mapped_ptr(back, 0));
  char *data = back;
#pragma omp target data map(to : back)
  {
    void *mapped = omp_get_mapped_ptr(back, 0);
#pragma omp target data use_device_ptr(data)
    assert(mapped == data && (host == 0 || mapped != back));
  }
}
