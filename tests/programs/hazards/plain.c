// plain KERNELS [ARGUMENT...]: offloads, and prints its other arguments.
#include "offload.h"

int main(int argc, char **argv) {
  offload(atoi(argv[1]));
  for (int i = 2; i < argc; i++) {
    for (unsigned char *byte = (unsigned char *)argv[i]; *byte; byte++) printf("%02x", *byte);
    puts("");
  }
}
