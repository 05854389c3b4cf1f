// Meets a limit on the size of files, which the runtime's own temporary file is past by then.
#include "offload.h"
#include <sys/resource.h>

int main(void) {
  offload(1);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
  offload(49999);
}
