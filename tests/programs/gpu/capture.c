// Writes what a real CUPTI delivers to the file named by CAPTURE, for `doubles/replay.c`.
// Name it in CUDA_INJECTION64_PATH, with the CUPTI to be captured in LD_PRELOAD.
//
//   call FUNCTION CORRELATION ENTERED RETURNED ARGUMENT    the argument is a size or a stream's id
//   record KIND CORRELATION DURATION BYTES SYMBOL HEX      the plain fields repeat the record's own
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *out;

static void on_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *raw) {
  const CUpti_CallbackData *call = raw;
  const uint64_t *params = call->functionParams;
  uint64_t now, argument = 0;
  cuptiGetTimestamp(&now);
  if (call->callbackSite == CUPTI_API_ENTER) {
    *call->correlationData = now;
    return;
  }
  uint32_t stream;
  if (strstr(call->functionName, "Alloc")) argument = params[1];
  if (strstr(call->functionName, "StreamSynchronize") && !cuptiGetStreamId(call->context, (CUstream)params[0], &stream))
    argument = stream;
  fprintf(out, "call %s %u %lu %lu %lu\n", call->functionName, call->correlationId, *call->correlationData, now, argument);
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = malloc(*size = 1 << 20), *most = 0; }

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  CUpti_Activity *record = NULL, *next = NULL;
  for (int more = !cuptiActivityGetNextRecord(buffer, valid, &next); more;) {
    record = next;
    more = !cuptiActivityGetNextRecord(buffer, valid, &next);
    CUpti_ActivityKernel9 *kernel = (void *)record;
    CUpti_ActivityMemcpy5 *copy = (void *)record;
    CUpti_ActivityMemset4 *fill = (void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      fprintf(out, "record kernel %u %lu 0 %s ", kernel->correlationId, kernel->end - kernel->start, kernel->name);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      fprintf(out, "record copy%d %u %lu %lu - ", copy->copyKind, copy->correlationId, copy->end - copy->start, copy->bytes);
    else
      fprintf(out, "record fill %u %lu %lu - ", fill->correlationId, fill->end - fill->start, fill->bytes);
    for (uint8_t *byte = (uint8_t *)record; byte < (more ? (uint8_t *)next : buffer + valid); byte++) fprintf(out, "%02x", *byte);
    fputc('\n', out);
  }
}

static void finish(void) {
  cuptiActivityFlushAll(1);
  fflush(out);
}

int InitializeInjection(void) {
  CUpti_SubscriberHandle self;
  const char *name, *wanted[] = {"cuLaunchKernel", "cuGraphLaunch", "cuMemcpy", "cuMemset", "cuMemAlloc", "cuMemHostAlloc",
                                 "cuMemFree", "Synchronize", "BeginCapture", "EndCapture", "PrimaryCtxRetain", "LibraryLoad"};
  out = fopen(getenv("CAPTURE"), "w");
  cuptiSubscribe(&self, on_call, NULL);
  for (int id = 1; id < 2048; id++)
    for (int i = 0; i < sizeof wanted / sizeof *wanted; i++)
      if (!cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) && strstr(name, wanted[i]))
        cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API, id);
  cuptiActivityRegisterCallbacks(on_request, on_complete);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
  atexit(finish);
  return 1;
}
