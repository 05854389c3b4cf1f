// life unwaited|stuck|threads|signals: leaves commands behind, or fills one queue from many threads or under signals.
#include "common.h"
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static const char *mode;
static int is(const char *name) { return !strcmp(mode, name); }

static void launch(int times) {
  for (int i = 0; i < times; i++) LAUNCH(bump, NULL);
  OK(clFinish(queue));
}

static void *briefly(void *_) { return launch(3), NULL; }
static void ignore(int signal) {}

int main(int count, char **words) {
  pthread_t threads[4];
  mode = words[1];
  start(0);
  cl_mem buffer = BUFFER(0, NULL);
  PASS(bump, 0, buffer);
  launch(10);
  if (is("unwaited")) {
    for (int i = 0; i < 10; i++) LAUNCH(bump, NULL);
    OK(clFlush(queue));
    sleep(2);
    raise(SIGKILL);
  }
  if (is("stuck")) {
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueTask(queue, bump, 1, &gate, NULL));
  }
  if (is("threads")) {
    for (int round = 0; round < 50; round++) {
      for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, briefly, NULL);
      for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
  }
  if (is("signals")) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < 200; i++) launch(100);
  }
}
