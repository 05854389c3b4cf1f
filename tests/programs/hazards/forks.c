// Forks workers that offload and leave by _exit; then forks while another thread offloads.
#include "offload.h"
#include <pthread.h>
#include <sys/wait.h>

static void *busy(void *unused) { return offload(5000), NULL; }

static void in_child(int kernels) {
  int status;
  if (fork() == 0) offload(kernels), _exit(0);
  if (wait(&status) < 0 || status != 0) exit(1);
}

int main(void) {
  in_child(10), in_child(20);
  // Only OpenMP's runtimes, on the host, go on working in a child.
#ifdef _OPENMP
  offload(7), in_child(30);
#else
  in_child(30), offload(7);
#endif
  pthread_t thread;
  pthread_create(&thread, NULL, busy, NULL);
  // These cannot offload: the runtime's own locks may have been held at the fork.
  for (int i = 0; i < 30; i++) in_child(0);
  pthread_join(thread, NULL);
}
