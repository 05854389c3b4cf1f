// A kernel that is enqueued first runs last, and the device's own times go to a file.
#include "common.h"

int main(void) {
  start(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
  cl_kernel slow = clCreateKernel(program, "slow", NULL);
  static int x[N];
  cl_mem a = BUFFER(CL_MEM_COPY_HOST_PTR, x), b = BUFFER(CL_MEM_COPY_HOST_PTR, x), c = BUFFER(CL_MEM_COPY_HOST_PTR, x);
  PASS(slow, 0, a);
  PASS(bump, 0, b);
  PASS(add, 0, c);
  PASS(add, 1, c);
  cl_event gate = clCreateUserEvent(context, NULL), events[3];
  OK(clEnqueueNDRangeKernel(queue, add, 1, NULL, &(size_t){N}, NULL, 1, &gate, &events[0]));
  OK(clEnqueueTask(queue, slow, 0, NULL, &events[1]));
  LAUNCH(bump, &events[2]);
  OK(clWaitForEvents(2, events + 1));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
  FILE *file = fopen("times", "w");
  for (int i = 0; i < 3; i++) {
    cl_ulong began, ended;
    OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof began, &began, NULL));
    OK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL));
    fprintf(file, "%s %lu\n", (char *[]){"add", "slow", "bump"}[i], ended - began);
  }
}
