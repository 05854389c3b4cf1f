// enqueue LAUNCHES BATCH: launches a kernel of one work-item, and waits after each batch.
// Prints the nanoseconds for each launch, without start-up and compilation.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  const char *source = "kernel void bump(global int *x) { *x += 1; }";
  int launches = atoi(words[1]), batch = atoi(words[2]), total = 0;
  size_t one = 1;
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "bump", NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof total, &total, NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
  clFinish(queue);

  double began = now();
  for (int i = 1; i <= launches; i++) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    if (i % batch == 0) clFinish(queue);
  }
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof total, &total, 0, NULL, NULL);
  printf("%.1f\n", (now() - began) / launches);
  return total != launches + 1;
}
