// For the test double, whose kernels only take time: the host adds the one.
#include <cuda.h>
#include <pthread.h>

#define RUNTIME "libcuda.so.1"
#define LAUNCH_SYMBOL "cuLaunchKernel"

#define STEP(variable)                                                                    \
  static CUfunction kernel;                                                               \
  Memory memory;                                                                          \
  int next = variable + 1;                                                                \
  ALLOCATE(memory, 4), UPLOAD(memory, &next, 4);                                          \
  if (!kernel) OK(API(cuModuleGetFunction)(&kernel, NULL, __func__));                     \
  OK(API(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));                 \
  DOWNLOAD(&variable, memory, 4), RELEASE(memory)

typedef CUdeviceptr Memory;
#define ALLOCATE(memory, bytes) start(), OK(API(cuMemAlloc_v2)(&memory, bytes))
#define RELEASE(memory) OK(API(cuMemFree_v2)(memory))
#define UPLOAD(to, from, bytes) OK(API(cuMemcpyHtoDAsync_v2)(to, from, bytes, NULL))
#define DOWNLOAD(to, from, bytes) OK(API(cuMemcpyDtoHAsync_v2)(to, from, bytes, NULL) || API(cuStreamSynchronize)(NULL))
#define COPY(to, from, bytes) OK(API(cuMemcpyDtoDAsync_v2)(to, from, bytes, NULL))
#define DOWNLOAD_ROWS(to, from)                                                           \
  CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from, .srcPitch = 4096,            \
                        .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = to, .dstPitch = 2048, .WidthInBytes = 2048, .Height = 3}; \
  OK(API(cuMemcpy2DAsync_v2)(&rows, NULL) || API(cuStreamSynchronize)(NULL))

static void set_up(void) { OK(API(cuInit)(0)); }

static inline void start(void) {
  static pthread_once_t started = PTHREAD_ONCE_INIT;
  pthread_once(&started, set_up);
}
