// Launches from wherever a process can, and ends as it is told to.
#include "common.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *mode;
static int is(const char *name) { return !strcmp(mode, name); }

static void prepare(void) {
  start(0);
  cl_mem buffer = BUFFER(0, NULL);
  PASS(bump, 0, buffer);
}

static void launch(int times) {
  for (int i = 0; i < times; i++) LAUNCH(bump, NULL);
  OK(clFinish(queue));
}

static void last(void) { launch(1); }
static void *briefly(void *_) { return launch(3), NULL; }
static void *for_ever(void *_) {
  for (;;) launch(3);
}
static void ignore(int signal) {}

__attribute__((constructor)) static void first(int count, char **words) {
  mode = words[1];
  if (!is("early")) return;
  prepare();
  launch(1);
  atexit(last);
}

int main(void) {
  pthread_t threads[4];
  if (is("early")) return 0;
  if (is("forks")) {
    for (int i = 0; i < 3; i++) {
      if (!fork()) prepare(), launch(2), _exit(0);
      wait(NULL);
    }
  }
  prepare();
  launch(10);
  if (is("kill")) raise(SIGKILL);
  if (is("abort")) abort();
  if (is("exec")) execlp("true", "true", NULL);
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
  if (is("exit")) {
    pthread_create(threads, NULL, for_ever, NULL);
    usleep(80000);
  }
  if (is("signals")) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < 200; i++) launch(100);
  }
  if (is("descriptors")) {
    closefrom(3);
    launch(20000);
  }
}
