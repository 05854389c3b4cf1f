// Memory that HIP was not seen to allocate, and calls that fail or do nothing. For the test double.
#include <stdlib.h>

enum { TO_DEVICE = 1, BY_POINTERS = 4, BETWEEN_DEVICES_BY_ENGINE = 1024 };
int hipMalloc(void **, size_t), hipMemMap(void *, size_t, size_t, void *, unsigned long), hipIpcOpenMemHandle(void **),
    hipMemcpy(void *, const void *, size_t, int), hipMemcpyAsync(void *, const void *, size_t, int, void *),
    hipStreamBeginCapture(void *, int), hipStreamEndCapture(void *, void **), hipStreamSynchronize(void *);

int main(void) {
  void *own, *shared, *graph, *host = calloc(8192, 1), *mapped = calloc(8192, 1);
  hipMalloc(&own, 8192), hipMemMap(mapped, 8192, 0, NULL, 0), hipIpcOpenMemHandle(&shared);
  hipMemcpy(own, mapped, 2000, BY_POINTERS); // @mapped
  hipMemcpy(own, shared, 3000, BETWEEN_DEVICES_BY_ENGINE); // @engine
  hipMemcpy(host, shared, 4000, BY_POINTERS); // @unknown
  hipMemcpy(own, own, 5000, BY_POINTERS);

  // Waiting spoils a capture.
  hipStreamBeginCapture(NULL, 0), hipStreamSynchronize(NULL);
  if (!hipStreamEndCapture(NULL, &graph)) return 1;
  hipMemcpyAsync(own, host, 16, TO_DEVICE, NULL); // @after
  return hipStreamSynchronize(NULL);
}
