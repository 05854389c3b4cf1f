// The least that CUPTI can cost: it records the device's work, and the records are thrown away.
// With WITH_CALLBACKS set, it also calls an empty function around each launch.
#include <cupti.h>
#include <stdlib.h>

static void on_request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = malloc(*size = 1 << 20), *most = 0; }

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) { free(buffer); }

static void on_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {}

int InitializeInjection(void) {
  CUpti_SubscriberHandle self;
  if (getenv("WITH_CALLBACKS") && !cuptiSubscribe(&self, on_call, NULL))
    cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  cuptiActivityRegisterCallbacks(on_request, on_complete);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
  return 1;
}
