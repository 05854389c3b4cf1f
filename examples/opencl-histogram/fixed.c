// Each work-group counts in local bins of its own, and the values are sent once.
#include "problem.h"

enum { EACH = 64 };

const char *source =
    "kernel void histogram(global const uchar *values, global atomic_int *bins, int each) {\n"
    "  local atomic_int own[BINS];\n"
    "  size_t id = get_local_id(0), first = get_global_id(0) * each;\n"
    "  if (id < BINS) atomic_store_explicit(own + id, 0, memory_order_relaxed, memory_scope_work_group);\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  for (size_t i = first; i < first + each; i++)\n"
    "    atomic_fetch_add_explicit(own + values[i], 1, memory_order_relaxed, memory_scope_work_group);\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  if (id >= BINS) return;\n"
    "  int counted = atomic_load_explicit(own + id, memory_order_relaxed, memory_scope_work_group);\n"
    "  atomic_fetch_add_explicit(bins + id, counted, memory_order_relaxed, memory_scope_device);\n"
    "}\n";

static void count(cl_context context, cl_command_queue queue, cl_kernel kernel, unsigned char *values) {
  cl_mem input = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, VALUES, values, NULL);
  clSetKernelArg(kernel, 0, sizeof input, &input);
  clSetKernelArg(kernel, 2, sizeof(int), &(int){EACH});
  for (int round = 0; round < ROUNDS; round++)
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){VALUES / EACH}, &(size_t){GROUP}, 0, NULL, NULL);
  clReleaseMemObject(input);
}
