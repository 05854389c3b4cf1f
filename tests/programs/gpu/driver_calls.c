// driver_calls LAUNCHES [managed|system|graph|overlapped]: a program for the test double of
// the driver, where a function's handle is its name.
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#define LAUNCH(name, stream) cuLaunchKernel((CUfunction)name, 1024, 1, 1, 256, 1, 1, 0, stream, NULL, NULL)
enum { BYTES = 32 << 20 };

__attribute__((noinline)) static int helper(CUstream stream) {
  return 1 + LAUNCH("_ZN4demo5scaleIfEEvPT_", stream); // @helper
}

int main(int argc, char **argv) {
  const char *mode = argc > 2 ? argv[2] : "";
  CUstream stream, other;
  CUdeviceptr memory, managed;
  void *pinned, *pageable = calloc(BYTES, 1);
  cuInit(0);
  cuStreamCreate(&stream, 0), cuStreamCreate(&other, 0);
  cuMemAlloc(&memory, BYTES), cuMemAllocHost(&pinned, BYTES);
  if (!strcmp(mode, "managed")) cuMemAllocManaged(&managed, 8192, CU_MEM_ATTACH_GLOBAL);
  if (!strcmp(mode, "managed") || !strcmp(mode, "system")) return LAUNCH("touch", stream) || cuCtxSynchronize();

  cuMemcpyHtoDAsync(memory, pageable, BYTES, stream); // @upload
  for (int i = 0; i < atoi(argv[1]); i++) {
    LAUNCH("_Z3addPf", stream); // @first
    helper(stream);
    LAUNCH("_Z3addPf", stream); // @second
    cuStreamSynchronize(stream);
  }
  if (!strcmp(mode, "graph")) {
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), LAUNCH("node", stream), cuStreamEndCapture(stream, NULL);
    for (int i = 0; i < 4; i++) cuGraphLaunch(NULL, stream); // @graph
  }
  if (!strcmp(mode, "overlapped")) LAUNCH("_Z3addPf", other);
  cuMemcpyDtoHAsync(pinned, memory, BYTES, stream); // @download
  cuCtxSynchronize();
}
