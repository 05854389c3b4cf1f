// Forks workers that offload and leave by _exit; then forks while another thread offloads.
#include "offload.h"
#include <pthread.h>
#include <sys/wait.h>

static void *busy(void *unused) {
  offload(20000);
  return NULL;
}

static void in_child(int kernels) {
  int status;
  if (fork() == 0) offload(kernels), _exit(0);
  if (wait(&status) < 0 || status != 0) exit(1);
}

int main(void) {
  offload(7);
  for (int worker = 1; worker <= 3; worker++) in_child(worker * 10);
  pthread_t thread;
  pthread_create(&thread, NULL, busy, NULL);
  // These cannot offload: the runtime's own locks may have been held at the fork.
  for (int i = 0; i < 30; i++) in_child(0);
  pthread_join(thread, NULL);
}
