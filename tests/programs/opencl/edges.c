// Calls that the driver refuses or that do nothing, and buffers within buffers. Prints each answer.
#include "common.h"

#define SHOW(call) printf("%d: %d\n", __LINE__, call)

int main(int argc, char **argv) {
  static int host[N];
  size_t none[3] = {0}, one[3] = {1, 1, 1};
  cl_event event = NULL;
  cl_int status;
  start(0);
  cl_mem buffer = BUFFER(0, NULL);
  if (argc > 1) {
    // A download never runs, because the event that it waits for fails.
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, host, 1, &gate, &event));
    SHOW(clSetUserEventStatus(gate, -5));
    SHOW(clWaitForEvents(1, &event));
    WRITE(buffer, CL_TRUE, host);
    return 0;
  }

  SHOW(clEnqueueWriteBuffer(NULL, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
  SHOW(clEnqueueWriteBuffer(queue, NULL, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
  SHOW(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES, NULL, 0, NULL, &event));
  SHOW(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 8, SIZE_MAX - 8, host, 0, NULL, &event));
  SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, host, 1, NULL, &event));
  SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, host, 0, &event, NULL));
  SHOW(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, NULL, none, one, 0, 0, 0, 0, host, 0, NULL, NULL));
  SHOW(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, none, none, none, 0, 0, 0, 0, host, 0, NULL, NULL));
  SHOW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 0, 0, NULL, &event, &status) ? 1 : status);
  SHOW(clEnqueueUnmapMemObject(queue, buffer, host, 0, NULL, NULL));
  SHOW(clEnqueueSVMMemcpy(queue, CL_TRUE, host, host + 8, 0, 0, NULL, NULL));
  SHOW(clEnqueueNDRangeKernel(queue, bump, 1, NULL, one, NULL, 0, NULL, &event));
  SHOW(clCreateBuffer(context, 0, 0, NULL, &status) ? 1 : status);
  SHOW(clCreateImage(context, 0, NULL, NULL, NULL, &status) ? 1 : status);
  SHOW(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL, &status) ? 1 : status);
  SHOW(clSVMAlloc(context, 0, 0, 0) != NULL);
  SHOW(clWaitForEvents(0, NULL));
  SHOW(clSetEventCallback(NULL, CL_COMPLETE, NULL, NULL));
  SHOW(event != NULL);
  clSVMFree(context, NULL);

  // Two launches of no work-items, and commands that only give order.
  PASS(bump, 0, buffer);
  SHOW(clEnqueueNDRangeKernel(queue, bump, 1, NULL, none, NULL, 0, NULL, NULL));
  SHOW(clEnqueueNDRangeKernel(queue, bump, 1, NULL, NULL, NULL, 0, NULL, NULL));
  SHOW(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
  SHOW(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));
  SHOW(clWaitForEvents(1, &event));

  // A part of a buffer that is the second half of shared memory.
  char *shared = clSVMAlloc(context, 0, 2 * BYTES, 0);
  cl_mem half = BUFFER(CL_MEM_USE_HOST_PTR, shared + BYTES);
  cl_mem part = clCreateSubBuffer(half, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4096, 4096}, NULL);
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, 64, 0, NULL, NULL));
  OK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 128, 64, host, 0, NULL, NULL));
}
