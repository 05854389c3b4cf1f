// Closes every descriptor from 2 up, changes directory, and writes files that get those numbers.
#include "offload.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int main(void) {
  int files[8];
  offload(10);
  for (int descriptor = 2; descriptor < 1024; descriptor++) close(descriptor);
  mkdir("elsewhere", 0777);
  if (chdir("elsewhere")) return 1;
  for (int i = 0; i < 8; i++) {
    files[i] = open((char[]){'a' + i, 0}, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (files[i] != 2 + i || write(files[i], "mine", 4) != 4) return 2;
  }
  errno = EDOM;
  offload(5000);
  return errno != EDOM;
}
