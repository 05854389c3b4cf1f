// Counts a signal that queues and never merges, until a later one tells it to stop.
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t both;
  int received, count = 0;
  sigemptyset(&both), sigaddset(&both, SIGRTMIN), sigaddset(&both, SIGRTMIN + 1);
  sigprocmask(SIG_BLOCK, &both, NULL);
  puts("ready"), fflush(stdout);
  while (!sigwait(&both, &received) && received == SIGRTMIN) count++;
  return count;
}
