#include <omp.h>

#ifdef __clang__
#define LAUNCH_SYMBOL "__tgt_target_kernel"
#else
#define LAUNCH_SYMBOL "GOMP_target_ext"
#endif

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define STEP(variable) PRAGMA(omp target device(0) map(tofrom: variable)) variable++

typedef void *Memory;
#define ALLOCATE(memory, bytes) OK(!(memory = omp_target_alloc(bytes, 0)))
#define RELEASE(memory) omp_target_free(memory, 0)
#define UPLOAD(to, from, bytes) OK(omp_target_memcpy(to, from, bytes, 0, 0, 0, omp_get_initial_device()))
#define DOWNLOAD(to, from, bytes) OK(omp_target_memcpy(to, from, bytes, 0, 0, omp_get_initial_device(), 0))
#define COPY(to, from, bytes) OK(omp_target_memcpy(to, from, bytes, 0, 0, 0, 0))
#define DOWNLOAD_ROWS(to, from)                                                           \
  OK(omp_target_memcpy_rect(to, from, 1, 2, (size_t[]){3, 2048}, (size_t[2]){}, (size_t[2]){}, (size_t[]){3, 2048}, (size_t[]){3, 4096}, omp_get_initial_device(), 0))

static inline void start(void) { omp_get_num_devices(); }
