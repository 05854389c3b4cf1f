// Each slow kernel ends after the range, or the pause, in which it was launched.
#include "../opencl/common.h"
#include <offscope.h>

int main(void) {
  static int x[N];
  start(0);
  cl_mem buffer = BUFFER(CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, x);
  cl_kernel slow = clCreateKernel(program, "slow", NULL);
  PASS(slow, 0, buffer), PASS(bump, 0, buffer);
#define SLOW() OK(clEnqueueNDRangeKernel(queue, slow, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL))
  offscope_push("launch"), SLOW(), offscope_pop();
  offscope_push("wait"), OK(clFinish(queue)), offscope_pop();
  SLOW(); // @before
  offscope_pause(), OK(clFinish(queue)), SLOW(), offscope_resume();
  LAUNCH(bump, NULL);
  READ(buffer, CL_TRUE, x);
}
