// Macros, so that each call is on the line of the program that makes it.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 4096
#define BYTES (N * sizeof(int))
#define OK(call) check(call, __LINE__)
#define BUFFER(flags, host) clCreateBuffer(context, flags, BYTES, host, NULL)
#define WRITE(buffer, blocks, host) OK(clEnqueueWriteBuffer(queue, buffer, blocks, 0, BYTES, host, 0, NULL, NULL))
#define READ(buffer, blocks, host) OK(clEnqueueReadBuffer(queue, buffer, blocks, 0, BYTES, host, 0, NULL, NULL))
#define PASS(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))
#define LAUNCH(kernel, event) OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, &(size_t){64}, 0, NULL, event))

static const char *source =
    "kernel void bump(global int *x) { x[get_global_id(0)] += 1; }"
    "kernel void add(global int *x, global const int *y) { x[get_global_id(0)] += y[get_global_id(0)]; }"
    "kernel void slow(global uint *x) { uint v = *x; for (int i = 0; i < 20000000; i++) v = v * v + 3; *x = v; }"
    "kernel void tiled(global int *x, local int *given) { local int own[32]; int i = get_local_id(0);"
    "  own[i] = given[i] = i; barrier(CLK_LOCAL_MEM_FENCE); x[i] = own[15 - i] + given[15 - i]; }";

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue queue;
static cl_kernel bump, add;

static void check(cl_int status, int line) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "error %d at line %d\n", status, line);
  exit(1);
}

static void start(cl_command_queue_properties properties) {
  cl_platform_id platform;
  cl_device_id all[2];
  cl_uint count;
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, all, &count));
  device = all[0];
  context = clCreateContext(NULL, count > 1 ? 2 : 1, all, NULL, NULL, NULL);
  program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  bump = clCreateKernel(program, "bump", NULL);
  add = clCreateKernel(program, "add", NULL);
  queue = clCreateCommandQueue(context, device, properties, NULL);
}

static long sum(const int *x) {
  long total = 0;
  for (int i = 0; i < N; i++) total += x[i];
  return total;
}
