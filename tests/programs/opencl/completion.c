// Never waits: learns that a download has finished in another way, and at once takes its memory away.
#include "common.h"
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

static sem_t done;

static void take_away(cl_event event, cl_int status, void *host) {
  munmap(host, BYTES);
  sem_post(&done);
}

int main(int count, char **words) {
  start(!strcmp(words[1], "profiling") ? CL_QUEUE_PROFILING_ENABLE : 0);
  sem_init(&done, 0, 0);
  cl_mem buffer = BUFFER(0, NULL);
  OK(clEnqueueFillBuffer(queue, buffer, &count, 4, 0, BYTES, 0, NULL, NULL));
  PASS(bump, 0, buffer);
  for (int i = 0; i < 20; i++) {
    void *host = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cl_event event;
    LAUNCH(bump, NULL);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, host, 0, NULL, &event));
    if (!strcmp(words[1], "later")) {
      OK(clReleaseEvent(event));
      OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));
    }
    OK(clFlush(queue));
    cl_int status = CL_QUEUED;
    cl_ulong time;
    if (!strcmp(words[1], "polling")) {
      while (status > CL_COMPLETE) OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
      take_away(event, status, host);
    } else if (!strcmp(words[1], "profiling")) {
      while (clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL)) usleep(10);
      take_away(event, status, host);
    } else {
      OK(clSetEventCallback(event, CL_COMPLETE, take_away, host));
    }
    sem_wait(&done);
    OK(clReleaseEvent(event));
  }
  _exit(0);
}
