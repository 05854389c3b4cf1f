// For the test double of the driver, where a function's handle is its name. All records arrive in the last pause.
#include <cuda.h>
#include <offscope.h>

#define LAUNCH(name) cuLaunchKernel((CUfunction)name, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL)

int main(void) {
  cuInit(0);
  offscope_push("launch"), LAUNCH("inside"), offscope_pop();
  offscope_pause(), LAUNCH("hidden"), offscope_resume();
  LAUNCH("before"); // @before
  offscope_pause();
  return cuCtxSynchronize();
}
