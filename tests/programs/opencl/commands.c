// Every kind of command, on a queue without profiling, and with no event asked for.
#include "common.h"

static void native(void *data) {}

int main(void) {
  static int x[N] = {1, 2, 3}, y[N];
  size_t zero[3] = {0}, corner[3] = {8, 2, 0}, region[3] = {16, 4, 1}, row;
  start(0);
  cl_mem a = BUFFER(CL_MEM_READ_WRITE, NULL); // @a
  cl_mem b = BUFFER(CL_MEM_COPY_HOST_PTR, x); // @b
  WRITE(a, CL_FALSE, x);                      // @write
  PASS(bump, 0, a);
  for (int i = 0; i < 5; i++) LAUNCH(bump, NULL); // @bump
  cl_kernel tiled = clCreateKernel(program, "tiled", NULL);
  PASS(tiled, 0, b);
  OK(clSetKernelArg(tiled, 1, 256, NULL));
  OK(clEnqueueNDRangeKernel(queue, tiled, 2, NULL, (size_t[]){64, 6}, (size_t[]){16, 2}, 0, NULL, NULL)); // @tiled
  OK(clEnqueueNDRangeKernel(queue, bump, 1, NULL, (size_t[]){1000}, NULL, 0, NULL, NULL)); // @chosen
  OK(clEnqueueTask(queue, bump, 0, NULL, NULL)); // @task
  OK(clEnqueueCopyBuffer(queue, a, b, 0, 1024, 512, 0, NULL, NULL));
  OK(clEnqueueFillBuffer(queue, b, &x[1], 4, 2048, 128, 0, NULL, NULL));
  OK(clEnqueueWriteBufferRect(queue, b, CL_FALSE, corner, zero, region, 64, 0, 0, 0, x, 0, NULL, NULL));
  OK(clEnqueueCopyBufferRect(queue, b, a, corner, zero, region, 64, 0, 32, 0, 0, NULL, NULL));
  OK(clEnqueueReadBufferRect(queue, a, CL_TRUE, zero, corner, region, 32, 0, 128, 0, y, 0, NULL, NULL));
  cl_mem part = clCreateSubBuffer(b, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){1024, 2048}, NULL);
  OK(clEnqueueReadBuffer(queue, part, CL_TRUE, 4, 100, y, 0, NULL, NULL)); // @part

  int *mapped = clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL); // @look
  printf("%ld\n", sum(mapped));
  OK(clEnqueueUnmapMemObject(queue, a, mapped, 0, NULL, NULL));
  mapped = clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, 400, 0, NULL, NULL, NULL);
  memset(mapped, 1, 400);
  OK(clEnqueueUnmapMemObject(queue, a, mapped, 0, NULL, NULL)); // @replace

  cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 8};
  cl_mem first = clCreateImage(context, 0, &format, &shape, NULL, NULL); // @image
  cl_mem second = clCreateImage(context, 0, &format, &shape, NULL, NULL);
  size_t whole[3] = {32, 8, 1};
  OK(clEnqueueWriteImage(queue, first, CL_FALSE, zero, whole, 0, 0, x, 0, NULL, NULL));
  OK(clEnqueueFillImage(queue, second, x, zero, whole, 0, NULL, NULL));
  OK(clEnqueueCopyImage(queue, first, second, zero, corner, region, 0, NULL, NULL));
  OK(clEnqueueCopyImageToBuffer(queue, second, a, corner, region, 0, 0, NULL, NULL));
  OK(clEnqueueCopyBufferToImage(queue, b, second, 0, zero, region, 0, NULL, NULL));
  OK(clEnqueueReadImage(queue, second, CL_TRUE, corner, region, 0, 0, y, 0, NULL, NULL));
  mapped = clEnqueueMapImage(queue, first, CL_TRUE, CL_MAP_WRITE, zero, whole, &row, NULL, 0, NULL, NULL, NULL);
  OK(clEnqueueUnmapMemObject(queue, first, mapped, 0, NULL, NULL));

  int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * BYTES, 0); // @shared
  OK(clEnqueueSVMMemcpy(queue, CL_FALSE, shared, x, BYTES, 0, NULL, NULL));
  OK(clSetKernelArgSVMPointer(bump, 0, shared));
  LAUNCH(bump, NULL);
  OK(clEnqueueSVMMemFill(queue, shared + N, &x[2], 4, BYTES, 0, NULL, NULL));
  OK(clEnqueueSVMMemcpy(queue, CL_FALSE, shared + N, shared, 256, 0, NULL, NULL));
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, x, shared + N, BYTES, 0, NULL, NULL));
  OK(clEnqueueNativeKernel(queue, native, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
  // The driver refuses these.
  printf("%d\n", clEnqueueReadBuffer(queue, a, CL_TRUE, BYTES, 4, y, 0, NULL, NULL));
  printf("%d\n", clEnqueueReadImage(queue, first, CL_TRUE, NULL, NULL, 0, 0, y, 0, NULL, NULL));
  printf("%d\n", clEnqueueNDRangeKernel(queue, add, 1, NULL, whole, NULL, 0, NULL, NULL));
  OK(clFinish(queue));
  printf("%ld %ld\n", sum(x), sum(y));
  clSVMFree(context, shared);
  cl_mem all[] = {a, b, part, first, second};
  for (int i = 0; i < 5; i++) OK(clReleaseMemObject(all[i]));
}
