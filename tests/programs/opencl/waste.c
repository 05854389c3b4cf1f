// Each finding's kind and count stand on its line. The functions that have none only look wasteful.
#include "common.h"

#define STEPS _Pragma("nounroll") for (int step = 0; step < 4; step++)
static int x[N], y[N] = {7};

static void sum_into(cl_mem to, cl_mem from) {
  PASS(add, 0, to);
  PASS(add, 1, from);
  LAUNCH(add, NULL);
}

static void resends(cl_mem total) {
  cl_mem table = BUFFER(CL_MEM_READ_ONLY, NULL);
  STEPS {
    WRITE(table, CL_FALSE, y); // duplicate_transfer 3
    sum_into(total, table);
  }
  clReleaseMemObject(table);
}

static void sends_back(cl_mem total, cl_mem constant) {
  STEPS {
    sum_into(total, constant);
    READ(total, CL_FALSE, x);
    WRITE(total, CL_FALSE, x); // round_trip 4
    OK(clFinish(queue));
  }
  sum_into(total, constant);
}

static void makes_anew(cl_mem total) {
  STEPS {
    y[1]++;
    cl_mem scratch = BUFFER(CL_MEM_COPY_HOST_PTR, y); // repeated_allocation 3
    sum_into(total, scratch);
    OK(clFinish(queue));
    clReleaseMemObject(scratch);
  }
}

// Kernels run meanwhile, but do not get these.
static void forgets(cl_mem total, cl_mem constant) {
  cl_mem idle = BUFFER(0, NULL); // unused_allocation 1
  cl_mem late = BUFFER(0, NULL);
  WRITE(late, CL_TRUE, x);
  sum_into(total, late);
  WRITE(late, CL_TRUE, y); // unused_transfer 1
  sum_into(total, constant);
  OK(clFinish(queue));
  clReleaseMemObject(idle);
  clReleaseMemObject(late);
}

static void resets(void) {
  static int zeros[N];
  cl_mem counter = BUFFER(0, NULL);
  PASS(bump, 0, counter);
  STEPS {
    WRITE(counter, CL_FALSE, zeros);
    LAUNCH(bump, NULL);
    READ(counter, CL_TRUE, x);
  }
  clReleaseMemObject(counter);
}

static void restores(cl_mem total) {
  cl_mem table = BUFFER(CL_MEM_READ_ONLY, NULL);
  STEPS {
    WRITE(table, CL_TRUE, y);
    OK(clEnqueueFillBuffer(queue, table, &step, sizeof step, step * sizeof step, sizeof step, 0, NULL, NULL));
    sum_into(total, table);
  }
  clReleaseMemObject(table);
}

static void releases_early(cl_mem total) {
  cl_event gate = clCreateUserEvent(context, NULL);
  cl_mem input = BUFFER(CL_MEM_READ_ONLY, NULL);
  OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
  WRITE(input, CL_FALSE, y);
  sum_into(total, input);
  clReleaseMemObject(input);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
}

// The memory is the same at each call, and is filled only afterwards.
static void fills_late(cl_mem total) {
  cl_mem input = BUFFER(CL_MEM_READ_ONLY, NULL);
  STEPS {
    cl_event gate = clCreateUserEvent(context, NULL);
    y[2] = 0;
    OK(clEnqueueWriteBuffer(queue, input, CL_FALSE, 0, BYTES, y, 1, &gate, NULL));
    y[2] = step;
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    sum_into(total, input);
    OK(clFinish(queue));
  }
  clReleaseMemObject(input);
}

// Only the last of the downloads is there to be seen.
static void overwrites_on_host(cl_mem total, cl_mem constant) {
  STEPS {
    sum_into(total, constant);
    READ(total, CL_FALSE, x);
  }
  OK(clFinish(queue));
}

static void uses_indirectly(cl_mem total) {
  cl_mem whole = clCreateBuffer(context, 0, 2 * BYTES, NULL, NULL), staging = BUFFER(0, NULL);
  cl_mem half = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){BYTES, BYTES}, NULL);
  OK(clEnqueueWriteBuffer(queue, whole, CL_TRUE, BYTES, BYTES, y, 0, NULL, NULL));
  OK(clEnqueueWriteBuffer(queue, half, CL_TRUE, 0, BYTES, y, 0, NULL, NULL)); // duplicate_transfer 1
  clReleaseMemObject(whole);
  sum_into(total, half);
  WRITE(staging, CL_TRUE, y);
  OK(clEnqueueCopyBuffer(queue, staging, half, 0, 0, BYTES, 0, NULL, NULL));
  sum_into(total, half);
  OK(clFinish(queue));
}

int main(void) {
  start(0);
  cl_mem total = BUFFER(CL_MEM_COPY_HOST_PTR, x);
  cl_mem constant = BUFFER(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, y);
  // The buffers go by the first device, whichever uses them.
  cl_device_id all[2];
  size_t size;
  OK(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof all, all, &size));
  queue = clCreateCommandQueue(context, all[size / sizeof *all - 1], 0, NULL);
  resends(total);
  sends_back(total, constant);
  makes_anew(total);
  forgets(total, constant);
  resets();
  restores(total);
  releases_early(total);
  fills_late(total);
  overwrites_on_host(total, constant);
  uses_indirectly(total);
  READ(total, CL_TRUE, x);
  printf("%ld\n", sum(x));
}
