// A little of everything: kernels from two threads, a range, a copy that is large enough to be hashed by
// several threads, and a fork. It prints what would show a call that was dropped or made twice.
#include "offload.h"
#include <offscope.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

static void *work(void *unused) { return offload(2), NULL; }

int main(void) {
  enum { BYTES = 32 << 20 };
  pthread_t thread;
  Memory memory;
  int status, fetched = 0;
  offload(1);
  offscope_push("range");
  pthread_create(&thread, NULL, work, NULL), offload(2), pthread_join(thread, NULL);
  offscope_pop();

  char *host = calloc(BYTES, 1);
  host[0] = 7;
  ALLOCATE(memory, BYTES), UPLOAD(memory, host, BYTES), DOWNLOAD(&fetched, memory, 4), RELEASE(memory);
  free(host);
  if (fork() == 0) _exit(5);
  wait(&status);
#ifdef ON_OPENCL
  cl_command_queue_properties properties;
  OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL) || properties);
#endif
  offload(1);
  printf("%d %d\n", fetched, WEXITSTATUS(status));
  return 4;
}
