// Starts hundreds of short threads, each of which offloads again as it is torn down, and leaves one
// alive at exit. With an argument it leaves by _exit, so that its live file stays.
#include "offload.h"
#include <pthread.h>
#include <semaphore.h>

static pthread_key_t key;
static sem_t done;

static void at_teardown(void *value) { offload(1); }

static void *brief(void *unused) {
  pthread_setspecific(key, &key);
  offload(2);
  return NULL;
}

static void *lasting(void *unused) {
  offload(5);
  sem_post(&done);
  for (;;) pause();
}

int main(int argc, char **argv) {
  pthread_t threads[4];
  // Keys are torn down in the order of their making, so this one's turn comes after the tracer's.
  offload(1);
  pthread_key_create(&key, at_teardown);
  for (int round = 0; round < 100; round++) {
    for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, brief, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  }
  sem_init(&done, 0, 0);
  pthread_create(threads, NULL, lasting, NULL);
  sem_wait(&done);
  if (argc > 1) _exit(0);
}
