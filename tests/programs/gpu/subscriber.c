// A program with a CUPTI client of its own, which it starts "before" or "after" the driver, or after
// and by "lookup".
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int calls, records;

static void on_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) { calls++; }

static void on_request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = malloc(*size = 1 << 16), *most = 0; }

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, valid, &record);) {
    CUpti_ActivityMemset4 *fill = (CUpti_ActivityMemset4 *)record;
    records += record->kind == CUPTI_ACTIVITY_KIND_MEMSET && fill->bytes == 4096 && fill->start > 0;
  }
  free(buffer);
}

#define FUNCTION(name) (library ? (typeof(&name))dlsym(library, #name) : name)

static void subscribe(void *library) {
  CUpti_SubscriberHandle self;
  if (FUNCTION(cuptiSubscribe)(&self, on_call, NULL) ||
      cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2) ||
      FUNCTION(cuptiActivityRegisterCallbacks)(on_request, on_complete) || FUNCTION(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET))
    exit(1);
}

int main(int argc, char **argv) {
  int before = !strcmp(argv[1], "before");
  CUcontext context;
  CUdeviceptr memory;
  if (before) subscribe(NULL);
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuMemAlloc(&memory, 4096)) return 2;
  for (int i = 0; i < 5; i++) {
    if (i == 2 && !before) subscribe(strcmp(argv[1], "lookup") ? NULL : dlopen("libcupti.so.13", RTLD_LAZY));
    if (cuMemsetD8(memory, i, 4096) || cuCtxSynchronize()) return 3;
  }
  cuptiActivityFlushAll(1);
  printf("%d callbacks, %d records\n", calls, records);
}
