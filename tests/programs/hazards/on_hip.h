// For the test double, whose kernels only take time: the host adds the one.
#define RUNTIME "libamdhip64.so"
#define LAUNCH_SYMBOL "hipLaunchKernel"

#ifdef __cplusplus
extern "C" {
#endif
typedef struct { unsigned x, y, z; } dim3;
int hipSetDevice(int), hipMalloc(void **, size_t), hipFree(void *), hipMemcpy(void *, const void *, size_t, int),
    hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int), hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
#ifdef __cplusplus
}
#endif

#define STEP(variable)                                                                    \
  Memory memory;                                                                          \
  int next = variable + 1;                                                                \
  dim3 one = {1, 1, 1};                                                                   \
  ALLOCATE(memory, 4), UPLOAD(memory, &next, 4);                                          \
  OK(API(hipLaunchKernel)(__func__, one, one, NULL, 0, NULL));                            \
  DOWNLOAD(&variable, memory, 4), RELEASE(memory)

typedef void *Memory;
#define ALLOCATE(memory, bytes) OK(API(hipMalloc)(&memory, bytes))
#define RELEASE(memory) OK(API(hipFree)(memory))
#define UPLOAD(to, from, bytes) OK(API(hipMemcpy)(to, from, bytes, 1))
#define DOWNLOAD(to, from, bytes) OK(API(hipMemcpy)(to, from, bytes, 2))
#define COPY(to, from, bytes) OK(API(hipMemcpy)(to, from, bytes, 3))
#define DOWNLOAD_ROWS(to, from) OK(API(hipMemcpy2D)(to, 2048, from, 4096, 2048, 3, 2))

static inline void start(void) { OK(API(hipSetDevice)(0)); }
