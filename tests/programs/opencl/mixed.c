// Adds one with OpenMP where it is built with that, and one with OpenCL.
#include "common.h"

int main(int count, char **words) {
  if (count > 1) unsetenv("OPENCL_LAYERS");
  static int x[N];
#pragma omp target map(tofrom : x) // @region
  for (int i = 0; i < N; i++) x[i]++;
  start(0);
  cl_mem buffer = BUFFER(CL_MEM_COPY_HOST_PTR, x);
  PASS(bump, 0, buffer);
#ifdef OTHER
  LAUNCH(bump, NULL); // @other
#else
  LAUNCH(bump, NULL); // @launch
#endif
  READ(buffer, CL_TRUE, x);
  printf("%ld\n", sum(x));
  return 0;
}
