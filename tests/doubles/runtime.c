// A test double of the CUDA runtime, just enough for nvcc's launches to reach the driver's double.
#include <cuda.h>

typedef struct { unsigned x, y, z; } dim3;
static struct { const void *stub; const char *name; } kernels[64], *last = kernels;

void **__cudaRegisterFatBinary(void *binary) { return (void **)kernels; }
void __cudaRegisterFatBinaryEnd(void **binary) { cuInit(0); }
void __cudaUnregisterFatBinary(void **binary) {}
char __cudaInitModule(void **binary) { return 1; }
void __cudaRegisterFunction(void **binary, const void *stub, char *function, const char *name) { last->stub = stub, last++->name = name; }
unsigned __cudaPushCallConfiguration(void) { return 0; }
int __cudaPopCallConfiguration(void) { return 0; }
int cudaDeviceSynchronize(void) { return cuCtxSynchronize(); }

int __cudaGetKernel(const char **kernel, const void *stub) {
  for (int i = 0; kernels + i < last; i++)
    if (kernels[i].stub == stub) *kernel = kernels[i].name;
  return 0;
}

int __cudaLaunchKernel(CUfunction kernel) { return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0); }
