// Preloaded, this stands in for a host whose name is in the file `hostname`.
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  return openat(AT_FDCWD, strcmp(path, "/proc/sys/kernel/hostname") ? path : "hostname", flags, mode);
}
