// All work-items count in the same global bins, and each round sends the same values again.
#include "problem.h"

const char *source =
    "kernel void histogram(global const uchar *values, global atomic_int *bins) {\n"
    "  atomic_fetch_add_explicit(bins + values[get_global_id(0)], 1, memory_order_relaxed, memory_scope_device);\n"
    "}\n";

static void count(cl_context context, cl_command_queue queue, cl_kernel kernel, unsigned char *values) {
  cl_mem input = clCreateBuffer(context, CL_MEM_READ_ONLY, VALUES, NULL, NULL);
  clSetKernelArg(kernel, 0, sizeof input, &input);
#pragma nounroll
  for (int round = 0; round < ROUNDS; round++) {
    clEnqueueWriteBuffer(queue, input, CL_FALSE, 0, VALUES, values, 0, NULL, NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){VALUES}, &(size_t){GROUP}, 0, NULL, NULL);
  }
  clReleaseMemObject(input);
}
