// Has no runtime, and would use one if it were there.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *omp_target_alloc(size_t bytes, int device) __attribute__((weak));
void omp_target_free(void *memory, int device) __attribute__((weak));

int main(void) {
  const char *signs[] = {"omp_get_num_devices", "__kmpc_fork_call", "GOMP_parallel", "clGetPlatformIDs",
                         "clEnqueueNDRangeKernel", "cuInit", "cudaMalloc", "hipMalloc", "hsa_init", "rocprofiler_configure"};
  for (int i = 0; i < sizeof signs / sizeof *signs; i++)
    if (dlsym(RTLD_DEFAULT, signs[i])) return 1;
  if (dlopen("libabsent.so", RTLD_NOW) || !dlerror()) return 2;
  char *memory = omp_target_alloc ? omp_target_alloc(64, 0) : malloc(64);
  if (!memory) return 3;
  omp_target_free ? omp_target_free(memory, 0) : free(memory);
}
