// Loads each cubin that it is given through the driver, and launches the kernels named after it.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  CUcontext context;
  CUmodule module;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  for (int i = 1; i < argc; i++) {
    if (strstr(argv[i], ".cubin")) {
      FILE *file = fopen(argv[i], "rb");
      fseek(file, 0, SEEK_END);
      size_t size = ftell(file);
      char *image = malloc(size);
      rewind(file);
      if (fread(image, 1, size, file) != size) return 1;
      cuModuleLoadDataEx(&module, image, 0, NULL, NULL);
      // The driver has its own copy now.
      memset(image, 0, size);
    } else {
      CUfunction kernel;
      cuModuleGetFunction(&kernel, module, argv[i]);
      cuLaunchKernel(kernel, 1, 1, 1, 128, 1, 1, 0, NULL, NULL, NULL);
    }
  }
  return cuCtxSynchronize();
}
