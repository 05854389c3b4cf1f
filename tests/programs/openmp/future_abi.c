// Stands between the program and the runtime, and has each launch claim another version of the ABI.
// Preloaded ahead of offscope it raises the version; with -DRESTORE, linked after it, it puts it back.
#include <dlfcn.h>

int __tgt_target_kernel(void *location, long device, int teams, int threads, void *region, unsigned *args) {
  __typeof__(&__tgt_target_kernel) next = dlsym(RTLD_NEXT, "__tgt_target_kernel");
#ifdef RESTORE
  if (*args != 99) return -1;
  *args = 3;
#else
  *args = 99;
#endif
  return next(location, device, teams, threads, region, args);
}
