// copies CASE: patterns of copying, for the test double of the driver. Its kernels compute nothing, but its
// device memory is the host's, so this program does their work.
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BYTES = 1 << 20, STEPS = 6 };
static CUstream stream;

static void kernel(CUdeviceptr data, int change) {
  cuLaunchKernel((CUfunction) "step", 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
  cuStreamSynchronize(stream);
  ((char *)data)[BYTES - 1] += change;
}

int main(int argc, char **argv) {
  CUdeviceptr kept, fresh;
  char *pinned, *pageable = calloc(BYTES, 1);
  cuInit(0), cuStreamCreate(&stream, 0);
  cuMemAllocHost((void **)&pinned, BYTES), cuMemAlloc(&kept, BYTES);
  kernel(kept, 0);
  for (int step = 0; step < STEPS; step++) {
    if (!strcmp(argv[1], "naive")) {
      cuMemAlloc(&fresh, BYTES); // @allocate
      cuMemcpyHtoDAsync(fresh, pinned, BYTES, stream); // @trip
      kernel(fresh, 1);
      cuMemcpyDtoHAsync(pinned, fresh, BYTES, stream);
      cuStreamSynchronize(stream);
      cuMemFree(fresh);
    } else if (!strcmp(argv[1], "same")) {
      cuMemcpyHtoDAsync(kept, pageable, BYTES, stream); // @same
      kernel(kept, 0);
    } else if (!strcmp(argv[1], "results")) {
      // Until each copy lands, its buffer holds the same zeros.
      memset(pinned, 0, BYTES);
      kernel(kept, 1);
      cuMemcpyDtoHAsync(pinned, kept, BYTES, stream);
      cuStreamSynchronize(stream);
    } else if (!strcmp(argv[1], "staged")) {
      // The buffer is the program's again at once, and looks the same at every wait.
      pageable[0] = step + 1;
      cuMemcpyHtoDAsync(kept, pageable, BYTES, stream);
      pageable[0] = 0;
      kernel(kept, 0);
    } else {
      // The program learns from an event that the copy has landed, and gives the buffer up.
      char *buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      cuMemcpyDtoHAsync(buffer, kept, BYTES, stream);
      cuEventSynchronize(NULL);
      munmap(buffer, BYTES);
      cuCtxSynchronize();
    }
  }
}
