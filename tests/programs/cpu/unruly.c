// Between and within sampled kernels it forks, closes every descriptor and reuses the numbers, and
// takes signals of its own. Any other signal, or any harm to its files or errno, fails it.
#include "busy.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { FILES = 700 };

static void ignore(int signal) {}
static void fail(int signal) { _exit(100 + signal); }

static void contend(void) {
  int count = 0, harmed = 0;
#pragma omp target parallel map(tofrom: count) reduction(|: harmed) // @contend
  {
    errno = EDOM;
    FOR_SECONDS(0.08) __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED); // @count
#pragma omp critical
    harmed |= errno != EDOM;
  }
  if (harmed) exit(1);
}

int main(void) {
  int status;
  for (int number = 1; number < SIGRTMAX; number++)
    signal(number, number == SIGPROF || number == SIGCHLD ? ignore : fail);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  contend();
  if (open("/dev/null", O_RDONLY) != 3) return 2;

  if (fork() == 0) contend(), _exit(0);
  if (wait(&status) < 0 || status != 0) return 3;

#pragma omp target // @closing
  for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
  fputs("mine", fopen("file", "w")), fflush(NULL), close(3);
  for (int i = 3; i < FILES; i++)
    if (open("file", O_RDONLY) != i) return 4;
  contend();
  for (int i = 3; i < FILES; i++)
    if (lseek(i, 0, SEEK_CUR) != 0) return 5;
}
