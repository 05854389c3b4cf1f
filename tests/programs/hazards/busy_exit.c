// Calls exit while another thread launches.
#include "offload.h"
#include <pthread.h>
#include <stdatomic.h>

static atomic_int launches, must_stop;

static void *endless(void *unused) {
  while (!must_stop) offload(1), launches++;
  for (must_stop++;;) pause();
}

static void await_launches(void) {
  for (int enough = launches + 100; launches < enough;) usleep(100);
}

// LLVM's runtime is torn down after the exit handlers, and cannot stand a launch from then on.
static void stop(void) {
  for (must_stop = 1; must_stop == 1;) usleep(100);
}

int main(void) {
  pthread_t thread;
#if defined _OPENMP && defined __clang__
  offload(1), atexit(stop);
#endif
  atexit(await_launches);
  pthread_create(&thread, NULL, endless, NULL);
  await_launches();
  exit(3);
}
