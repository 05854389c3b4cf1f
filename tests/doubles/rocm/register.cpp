// A test double of librocprofiler-register, to which each runtime announces itself. Like the real
// one, it aborts the program if there is a tool and no SDK.
#include <cstdint>
#include <cstdlib>
#include <dlfcn.h>

extern "C" int rocprofiler_register_library_api_table(const char *name, void *, uint32_t version, void **tables, uint64_t count, void *) {
  if (!dlsym(RTLD_DEFAULT, "rocprofiler_configure") && !getenv("ROCPROFILER_REGISTER_FORCE_LOAD")) return 1;
  auto set = (int (*)(const char *, uint64_t, uint64_t, void **, uint64_t))dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
  if (!set) abort();
  return set(name, version, 0, tables, count);
}
