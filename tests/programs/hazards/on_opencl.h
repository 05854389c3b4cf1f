#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>

#define RUNTIME "libOpenCL.so.1"
#define LAUNCH_SYMBOL "clEnqueueNDRangeKernel"

#define STEP(variable)                                                                    \
  Memory memory;                                                                          \
  size_t one = 1;                                                                         \
  ALLOCATE(memory, 4);                                                                    \
  cl_kernel kernel = API(clCreateKernel)(program, __func__, NULL);                        \
  OK(API(clSetKernelArg)(kernel, 0, sizeof memory, &memory));                             \
  OK(API(clEnqueueWriteBuffer)(queue, memory, 0, 0, 4, &variable, 0, NULL, NULL));        \
  OK(API(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));     \
  DOWNLOAD(&variable, memory, 4), RELEASE(memory), OK(API(clReleaseKernel)(kernel))

typedef cl_mem Memory;
#define ALLOCATE(memory, bytes) start(), OK(!(memory = API(clCreateBuffer)(context, 0, bytes, NULL, NULL)))
#define RELEASE(memory) OK(API(clReleaseMemObject)(memory))
#define UPLOAD(to, from, bytes) OK(API(clEnqueueWriteBuffer)(queue, to, 1, 0, bytes, from, 0, NULL, NULL))
#define DOWNLOAD(to, from, bytes) OK(API(clEnqueueReadBuffer)(queue, from, 1, 0, bytes, to, 0, NULL, NULL))
#define COPY(to, from, bytes) OK(API(clEnqueueCopyBuffer)(queue, from, to, 0, 0, bytes, 0, NULL, NULL))
#define DOWNLOAD_ROWS(to, from)                                                           \
  OK(API(clEnqueueReadBufferRect)(queue, from, 1, (size_t[3]){}, (size_t[3]){}, (size_t[]){2048, 3, 1}, 4096, 0, 2048, 0, to, 0, NULL, NULL))

// Weak, so that a program and the libraries that it links share them.
__attribute__((weak)) pthread_once_t started = PTHREAD_ONCE_INIT;
__attribute__((weak)) cl_context context;
__attribute__((weak)) cl_program program;
__attribute__((weak)) cl_command_queue queue;

static void set_up(void) {
  const char *source = "#define ADD(name) kernel void name(global int *x) { ++*x; }\nADD(offload) ADD(first) ADD(other)";
  cl_platform_id platform;
  cl_device_id device;
  OK(API(clGetPlatformIDs)(1, &platform, NULL));
  OK(API(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = API(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
  program = API(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
  OK(API(clBuildProgram)(program, 0, NULL, NULL, NULL, NULL));
  queue = API(clCreateCommandQueueWithProperties)(context, device, NULL, NULL);
}

static inline void start(void) { pthread_once(&started, set_up); }
