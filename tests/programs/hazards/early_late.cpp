// Offloads before and after `main`. It is built as a library too, which the program links.
#include "offload.h"

#ifdef LIBRARY
__attribute__((constructor)) static void open_library() { offload(1); }
__attribute__((destructor)) static void close_library() { offload(2); }
void keep_library() {}
#else
void keep_library();

static struct Global {
  Global() { offload(4); }
  ~Global() { offload(8); }
} global;

int main() {
  keep_library();
  atexit([] { offload(16); });
  offload(32);
}
#endif
