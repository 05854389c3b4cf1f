// What the test doubles of NVIDIA's driver and of CUPTI share. They stand in for an absent GPU:
// copies are real, and kernels only take time.
#include <cuda.h>
#include <cupti.h>
#include <stdlib.h>
#include <time.h>

// Set by the double of CUPTI.
struct hooks {
  void (*call)(const char *function, CUpti_ApiCallbackSite site, uint32_t correlation, const void *params, CUresult result);
  void (*resource)(CUpti_CallbackIdResource id, void *descriptor);
  // Takes an activity record whose times are `double_now`'s.
  void (*work)(const void *record, size_t size);
};
extern struct hooks double_hooks;

// Each device has one context, whose handle and id are the device's number plus one. A stream's handle is its id.
#define DOUBLE_CONTEXT ((CUcontext)1)
extern __thread CUcontext double_current;
extern CUcontext double_owners[];

static inline uint64_t double_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static inline long double_setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
