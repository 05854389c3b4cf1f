// Calls its runtime while the C library flushes the streams, which is after every exit handler and destructor.
#include "offload.h"

void __tgt_rtl_init(void);

static ssize_t flush(void *unused, const char *bytes, size_t size) {
  int sent = 7, fetched = 0;
#if defined _OPENMP && defined __clang__
  // The kernels are unloaded by now.
  Memory memory;
  ALLOCATE(memory, 4), UPLOAD(memory, &sent, 4), DOWNLOAD(&fetched, memory, 4), RELEASE(memory);
#else
  offload(fetched = sent);
#endif
  return dprintf(1, "%d\n", fetched), size;
}

int main(void) {
#if defined _OPENMP && defined __clang__
  // One more reference keeps the runtime from being torn down.
  __tgt_rtl_init();
#endif
  offload(3);
  fputs("pending", fopencookie(NULL, "w", (cookie_io_functions_t){.write = flush}));
}
