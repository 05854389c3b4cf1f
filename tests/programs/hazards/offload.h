// One way to offload on every back end, which is OpenMP unless ON_OPENCL, ON_CUDA or ON_HIP is defined.
// Each gives `start`, LAUNCH_SYMBOL, and macros, so that a call is on the line of the program that makes it:
//   STEP(variable)   sends an int, runs a kernel named after the calling function that adds one, and fetches it
//   ALLOCATE, RELEASE, UPLOAD, DOWNLOAD, COPY   for `Memory`, on the device
//   DOWNLOAD_ROWS(to, from)   the first 2,048 bytes of three rows of 4,096
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// With BY_DLSYM, the program does not link its runtime.
#ifdef BY_DLSYM
#include <dlfcn.h>
#define API(name) ((__typeof__(&name))dlsym(dlopen(RUNTIME, RTLD_NOW | RTLD_LOCAL), #name))
#else
#define API(name) name
#endif
#define OK(call) ((call) ? fprintf(stderr, "%s failed\n", #call), abort() : (void)0)

#if defined ON_OPENCL
#include "on_opencl.h"
#elif defined ON_CUDA
#include "on_cuda.h"
#elif defined ON_HIP
#include "on_hip.h"
#else
#include "on_openmp.h"
#endif

// Runs this many kernels, with one copy of four bytes each way.
static inline void offload(int kernels) {
  int count = 0;
  for (int i = 0; i < kernels; i++) {
    STEP(count); // @offload
  }
  if (count != kernels) abort();
}
