// Offloads in an exit handler that is older than the runtime's own, and so runs after them.
#include "offload.h"

static void last(void) { offload(2); }

int main(void) {
  atexit(last);
  offload(1);
}
