// A test double of libgomp's plugin for a GPU that shares the host's memory, as GCC 15's reports one
// under `requires unified_shared_memory`. All else comes from the real plugin, to which this is linked.
unsigned GOMP_OFFLOAD_get_caps(void) {
  enum { SHARED_MEMORY = 1, OPENMP = 4 };
  return SHARED_MEMORY | OPENMP;
}
