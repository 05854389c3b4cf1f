// The least that CUPTI can cost: it records the device's work, and the records are thrown away.
#include <cupti.h>
#include <stdlib.h>

static void on_request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = malloc(*size = 1 << 20), *most = 0; }

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) { free(buffer); }

int InitializeInjection(void) {
  cuptiActivityRegisterCallbacks(on_request, on_complete);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
  return 1;
}
