// Offloads under a 1 kHz SIGPROF that restarts nothing, and then takes a signal with sigwait.
// The file "threads" gets a line for each of offscope's threads, with the signals that it blocks.
#include "offload.h"
#include <errno.h>
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;
static void tick(int number) { ticks++; }

int main(void) {
  sigset_t awaited;
  int received, disturbed = 0;
  sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1), sigprocmask(SIG_BLOCK, &awaited, NULL);
  offload(1);
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  int kernels = 1;
  for (; kernels < 5000 || ticks < 50; kernels++) errno = EDOM, offload(1), disturbed |= errno != EDOM;
  setitimer(ITIMER_PROF, &(struct itimerval){}, NULL);
  if (kill(getpid(), SIGUSR1) || sigwait(&awaited, &received)) return 1;

  // Some of those threads last only while there is work.
  FILE *seen = popen("cat /proc/$PPID/task/*/status | sed -n '/^Name:.offscope/,/^SigBlk/s/^SigBlk:.//p' > threads; kill -USR1 $PPID", "w");
  while (sigtimedwait(&awaited, NULL, &(struct timespec){}) < 0) offload(1), kernels++;
  fprintf(fopen("kernels", "w"), "%d", kernels);
  return pclose(seen) ? 2 : 3 * disturbed;
}
