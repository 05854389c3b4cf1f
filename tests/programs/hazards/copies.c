// Copies more than 4 GiB to the device, within it, and back; then some rows.
#include "offload.h"

int main(void) {
  size_t bytes = (4ul << 30) + 4096;
  char *host = malloc(bytes);
  Memory one, two;
  ALLOCATE(one, bytes), ALLOCATE(two, bytes);
  host[bytes - 1] = 7;
  UPLOAD(one, host, bytes); // @to_device
  COPY(two, one, bytes); // @device_to_device
  DOWNLOAD(host, two, bytes); // @from_device
  printf("%d\n", host[bytes - 1]);
  DOWNLOAD_ROWS(host, one); // @rows
  RELEASE(one), RELEASE(two);
}
