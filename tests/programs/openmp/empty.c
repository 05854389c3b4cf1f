// Requests for nothing, and one for more than there is.
#include <assert.h>
#include <omp.h>
#include <stddef.h>

int main(int argc, char **argv) {
  int host = omp_get_initial_device(), none = argc - 1, data[4] = {0}, *null = NULL;
  assert(!omp_target_alloc(0, 0));
  assert(!omp_target_alloc((size_t)1 << 60, 0));
  omp_target_free(NULL, 0);
  assert(!omp_target_memcpy(data, data, 0, 0, 0, 0, host));
  assert(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host) >= 3);
  assert(!omp_get_mapped_ptr(NULL, 0));
#pragma omp target update to(data)
#pragma omp target exit data map(from: data)
#pragma omp target map(tofrom: null[0:none], data[0:none])
  {}
#pragma omp target
  {}
}
