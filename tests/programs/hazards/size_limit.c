// size_limit KERNELS [BYTES]: meets a limit on the size of files, which the runtime's own are past by then.
#include "offload.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
  offload(1);
  if (argc > 2) setrlimit(RLIMIT_FSIZE, &(struct rlimit){atoi(argv[2]), atoi(argv[2])});
  offload(atoi(argv[1]) - 1);
}
