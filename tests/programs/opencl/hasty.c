// hasty each|once: waits for 1,000 short kernels, which another thread holds back for a moment.
// hasty unmap|kernel: exits before such a command can run.
#include "common.h"
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static cl_event gate;
static sem_t closed;

static void *open_gates(void *_) {
  for (;;) {
    sem_wait(&closed);
    usleep(1000);
    clSetUserEventStatus(gate, CL_COMPLETE);
  }
}

int main(int count, char **words) {
  pthread_t opener;
  start(0);
  cl_mem buffer = BUFFER(0, NULL);
  PASS(bump, 0, buffer);
  void *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
  gate = clCreateUserEvent(context, NULL);
  if (!strcmp(words[1], "unmap")) return clEnqueueUnmapMemObject(queue, buffer, mapped, 1, &gate, NULL);
  if (!strcmp(words[1], "kernel")) return clEnqueueTask(queue, bump, 1, &gate, NULL);

  sem_init(&closed, 0, 0);
  pthread_create(&opener, NULL, open_gates, NULL);
  for (int i = 0; i < 1000; i++) {
    OK(clEnqueueTask(queue, bump, 1, &gate, NULL));
    if (!strcmp(words[1], "once") && i < 999) continue;
    sem_post(&closed);
    OK(clFinish(queue)); // @wait
    gate = clCreateUserEvent(context, NULL);
  }
}
