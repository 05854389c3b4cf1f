// Prints all that could give a tracer away.
#include "common.h"
#include <unistd.h>

static void describe(cl_command_queue described, cl_mem buffer) {
  cl_ulong bits = 0, list[8] = {0}, time = 7;
  cl_uint references, early;
  size_t size = 99;
  queue = described;
  OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
  OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
  printf("properties %lx, list of %zu: %lx %lx %lx", bits, size, list[0], list[1], list[2]);
  printf(", in too little room %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 4, list, NULL));

  cl_event gate = clCreateUserEvent(context, NULL), event;
  OK(clEnqueueNDRangeKernel(queue, bump, 1, NULL, &(size_t){N}, &(size_t){64}, 1, &gate, &event));
  OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof early, &early, NULL));
  printf(", unfinished %d", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  // Nothing here waits for the command. PoCL drops its references a moment after it, but for the buffer's.
  for (int tries = 0; tries < 20000; tries++) {
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    if (references <= 2) break;
    usleep(500);
  }
  printf(", references %u then %u", early, references);
  cl_int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
  printf(", finished %d, time %s", status, time == 7 ? "untouched" : "given");
  OK(clReleaseEvent(event));
  OK(clReleaseEvent(gate));
  LAUNCH(bump, NULL);
  for (int tries = 0; tries < 20000; tries++) {
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof references, &references, NULL));
    if (references <= 2) break;
    usleep(500);
  }
  printf(", of the queue %u\n", references);

  // An event outlives the program's hold on its queue.
  LAUNCH(bump, &event);
  OK(clReleaseCommandQueue(queue));
  OK(clWaitForEvents(1, &event));
  printf("after the queue %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
  OK(clReleaseEvent(event));
}

int main(void) {
  start(0);
  cl_mem buffer = BUFFER(0, NULL);
  PASS(bump, 0, buffer);
  describe(queue, buffer);
  describe(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL), buffer);
  cl_queue_properties empty[] = {0}, unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
                      profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}, wrong[] = {0x7777, 1, 0};
  cl_queue_properties *lists[] = {NULL, empty, unordered, profiled};
  for (int i = 0; i < 4; i++) describe(clCreateCommandQueueWithProperties(context, device, lists[i], NULL), buffer);
  cl_int status;
  cl_ulong time;
  clCreateCommandQueueWithProperties(context, device, wrong, &status);
  printf("%d %d", status, clGetEventProfilingInfo(NULL, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
  printf(" %d %d %d\n", clFinish(NULL), clWaitForEvents(1, NULL), clReleaseMemObject(NULL));
}
