// copies CASE: patterns of copying, for the test double of the driver. Its kernels compute nothing, but its
// device memory is the host's, so this program does their work.
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define IS(name) !strcmp(argv[1], name)
enum { BYTES = 1 << 20, STEPS = 6 };
static CUstream stream;

static void kernel(CUdeviceptr data, int change) {
  cuLaunchKernel((CUfunction) "step", 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
  cuStreamSynchronize(stream);
  ((char *)data)[BYTES - 1] += change;
}

int main(int argc, char **argv) {
  CUdeviceptr kept, fresh, managed, far;
  CUcontext first, second;
  CUstream foreign;
  size_t size;
  char *pinned, *pageable = calloc(BYTES, 1);
  cuInit(0), cuStreamCreate(&stream, 0);
  cuMemAllocHost((void **)&pinned, BYTES), cuMemAlloc(&kept, BYTES);
  kernel(kept, 0);
  for (int step = 0; step < STEPS; step++) {
    if (IS("naive")) {
      cuMemAlloc(&fresh, BYTES); // @allocate
      cuMemcpyHtoDAsync(fresh, pinned, BYTES, stream); // @trip
      kernel(fresh, 1);
      cuMemcpyDtoHAsync(pinned, fresh, BYTES, stream);
      cuStreamSynchronize(stream);
      cuMemFree(fresh);
    } else if (IS("same")) {
      cuMemcpyHtoDAsync(kept, pageable, BYTES, stream); // @same
      kernel(kept, 0);
    } else if (IS("results")) {
      // Until each copy lands, its buffer holds the same zeros.
      memset(pinned, 0, BYTES);
      kernel(kept, 1);
      cuMemcpyDtoHAsync(pinned, kept, BYTES, stream);
      cuStreamSynchronize(stream);
    } else if (IS("staged")) {
      // The buffer is the program's again at once, and looks the same at every wait.
      pageable[0] = step + 1;
      cuMemcpyHtoDAsync(kept, pageable, BYTES, stream);
      pageable[0] = 0;
      kernel(kept, 0);
    } else if (IS("polled")) {
      cuMemcpyHtoDAsync(kept, pinned, BYTES, stream); // @polled
      while (cuStreamQuery(stream)) {}
      kernel(kept, 0);
    } else if (IS("mapped")) {
      if (!step) cuMemMap(far = (CUdeviceptr)calloc(BYTES, 1), BYTES, 0, 0, 0);
      cuMemcpyAsync(far, (CUdeviceptr)pageable, BYTES, stream); // @mapped
      kernel(far, 0);
    } else if (IS("managed") || IS("variable")) {
      if (!step && IS("managed")) cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL);
      if (!step && IS("variable")) cuLibraryGetManaged(&managed, &size, NULL, "variable");
      cuMemcpyHtoDAsync(kept, (void *)managed, BYTES, stream);
      kernel(kept, 0);
    } else if (IS("overwritten")) {
      // The uploads differ, and a strided download of zeros replaces each before the wait.
      if (!step) cuMemAlloc(&far, BYTES);
      pinned[0] = step + 1;
      cuMemcpyHtoDAsync(kept, pinned, BYTES, stream);
      cuMemcpy2DAsync(&(CUDA_MEMCPY2D){.srcDevice = far, .dstHost = pinned, .WidthInBytes = 64, .Height = 1}, stream);
      kernel(kept, 0);
    } else if (IS("reset")) {
      // What was pinned went with its context, and is ordinary memory, as in "staged".
      if (!step) cuDevicePrimaryCtxRelease(0);
      pinned[0] = step + 1;
      cuMemcpyHtoDAsync(kept, pinned, BYTES, stream);
      pinned[0] = 0;
      kernel(kept, 0);
    } else if (IS("foreign stream") || IS("default stream")) {
      // As in "results", on the second GPU. The first one's waits say nothing of it.
      if (!step) {
        cuDevicePrimaryCtxRetain(&first, 0), cuDevicePrimaryCtxRetain(&second, 1);
        cuCtxSetCurrent(second), cuStreamCreate(&foreign, 0), cuMemAlloc(&far, BYTES);
      }
      memset(pinned, 0, BYTES);
      cuLaunchKernel((CUfunction) "step", 1, 1, 1, 1, 1, 1, 0, foreign, NULL, NULL), cuCtxSynchronize();
      ((char *)far)[0]++;
      if (IS("foreign stream")) cuCtxSetCurrent(first), cuMemcpyDtoHAsync(pinned, far, BYTES, foreign), cuCtxSynchronize();
      else cuMemcpyDtoHAsync(pinned, far, BYTES, NULL), cuCtxSetCurrent(first), cuStreamSynchronize(NULL);
      cuCtxSetCurrent(second), cuCtxSynchronize();
    } else if (IS("freed elsewhere")) {
      cuDevicePrimaryCtxRetain(&first, 0), cuDevicePrimaryCtxRetain(&second, 1);
      cuCtxSetCurrent(second), cuMemAlloc(&far, (step + 1) * BYTES), cuCtxSetCurrent(first), cuMemFree(far);
    } else if (IS("nothing")) {
      void *none;
      cuMemAllocHost(&none, 0), cuMemFree(0), cuMemcpyHtoDAsync(kept, NULL, 0, stream), cuStreamSynchronize(stream);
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
