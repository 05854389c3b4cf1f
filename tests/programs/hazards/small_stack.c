// Offloads enough to fill a chunk, on a thread whose stack has little to spare.
#include "offload.h"
#include <pthread.h>

static void *work(void *unused) { return offload(5000), NULL; }

int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  start();
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 32 << 10);
  return pthread_create(&thread, &small, work, NULL) || pthread_join(thread, NULL);
}
