// calls STEPS [managed|leave]: HIP's ways of launching and copying, for the test double.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
enum { TO_DEVICE = 1, TO_HOST = 2, BY_POINTERS = 4, LARGE = 3 << 20 };
int hipSetDevice(int), hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned), hipMallocManaged(void **, size_t, unsigned),
    hipFree(void *), hipHostFree(void *), hipMemcpy(void *, const void *, size_t, int), hipMemcpyAsync(void *, const void *, size_t, int, void *),
    hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int), hipMemset(void *, int, size_t),
    hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *), hipGraphLaunch(void *, void *), hipStreamBeginCapture(void *, int),
    hipStreamEndCapture(void *, void **), hipStreamSynchronize(void *), hipDeviceSynchronize(void);

#define LAUNCH(name) hipLaunchKernel(name, (dim3){100, 2, 1}, (dim3){256, 1, 1}, NULL, 4096, NULL)

int main(int argc, char **argv) {
  const char *mode = argc > 2 ? argv[2] : "";
  void *a, *b, *peer, *pinned, *graph;
  char *host = calloc(LARGE, 1);
  hipMalloc(&a, LARGE), hipMalloc(&b, LARGE), hipHostMalloc(&pinned, LARGE, 0);
  hipSetDevice(1), hipMalloc(&peer, 8192), hipSetDevice(0);
  for (int step = 0; step < atoi(argv[1]); step++) {
    hipMemcpy(a, host, LARGE, TO_DEVICE); // @large
    LAUNCH("_Z3addPfPi"); // @first
    LAUNCH("_Z3addPfPi"); // @second
    hipDeviceSynchronize();
  }
  hipMemcpy(b, host, 16, BY_POINTERS); // @small
  hipMemcpy(b, a, 4096, BY_POINTERS); // @within
  hipMemcpy(peer, a, 8192, BY_POINTERS); // @peer
  hipMemcpy2D(host, 4096, a, 8192, 2048, 3, TO_HOST); // @strided
  hipMemcpy(NULL, a, 64, TO_HOST);
  hipMemcpy(pinned, host, 4096, BY_POINTERS);
  hipMemset(b, 7, 5000);
  hipMemcpyAsync(pinned, b, 5000, TO_HOST, NULL); // @async
  hipStreamSynchronize(NULL);
  printf("%d\n", ((char *)pinned)[4999]), fflush(stdout);

  hipStreamBeginCapture(NULL, 0);
  LAUNCH("captured"), hipMemcpyAsync(pinned, b, 5000, TO_HOST, NULL);
  hipStreamEndCapture(NULL, &graph);
  hipGraphLaunch(graph, NULL); // @graph
  hipDeviceSynchronize();

  if (!strcmp(mode, "managed")) hipMallocManaged(&graph, 64, 0);
  hipFree(a), hipFree(b), hipFree(peer), hipHostFree(pinned);
  for (int i = 0; i < 10 && !strcmp(mode, "leave"); i++) LAUNCH("brief");
}
