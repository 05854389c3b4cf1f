// Counts how often each of a few values occurs in a long array, with OpenCL 3.0's scoped atomics.
//   clang -O2 -g wasteful.c -lOpenCL && offscope run --atomics -- ./a.out
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { VALUES = 1 << 22, BINS = 8, ROUNDS = 10, GROUP = 256 };

extern const char *source;
static void count(cl_context context, cl_command_queue queue, cl_kernel kernel, unsigned char *values);

int main(void) {
  unsigned char *values = malloc(VALUES);
  int bins[BINS] = {0}, expected[BINS] = {0};
  for (unsigned i = 0, random = 1; i < VALUES; i++) {
    random = random * 1664525 + 1013904223;
    expected[values[i] = (random >> 24) % BINS] += ROUNDS;
  }
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    return fputs("there is no OpenCL device\n", stderr), 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 0, NULL, "-cl-std=CL3.0 -DBINS=8", NULL, NULL))
    return fputs("the device cannot build OpenCL C 3.0\n", stderr), 1;
  cl_kernel kernel = clCreateKernel(program, "histogram", NULL);
  cl_mem totals = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof bins, bins, NULL);
  clSetKernelArg(kernel, 1, sizeof totals, &totals);

  count(context, queue, kernel, values);

  clEnqueueReadBuffer(queue, totals, CL_TRUE, 0, sizeof bins, bins, 0, NULL, NULL);
  for (int bin = 0; bin < BINS; bin++) {
    printf("%d%c", bins[bin], bin + 1 < BINS ? ' ' : '\n');
    if (bins[bin] != expected[bin]) return 1;
  }
}
