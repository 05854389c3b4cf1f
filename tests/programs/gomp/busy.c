// Leaves by `exit` while another thread launches, under a 1 kHz SIGPROF that restarts nothing.
#include "../hazards/offload.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

static void tick(int signal) {}

static void *endless(void *unused) {
  for (;;) {
#pragma omp target
    ;
  }
}

int main(void) {
  pthread_t thread;
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  offload(1);
  pthread_create(&thread, NULL, endless, NULL);
  errno = EDOM;
  offload(200000);
  exit(errno != EDOM);
}
