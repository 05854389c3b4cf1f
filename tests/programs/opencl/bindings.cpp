// The lines are the program's, and not those of the C++ bindings.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>

int main() {
  std::vector<int> x(1024, 1);
  cl::Program program("kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }", true);
  cl::KernelFunctor<cl::Buffer> twice(program, "twice");
  cl::Buffer buffer(CL_MEM_READ_WRITE, 4096);                 // @buffer
  cl::enqueueWriteBuffer(buffer, CL_TRUE, 0, 4096, x.data()); // @write
  twice(cl::EnqueueArgs(cl::NDRange(1024)), buffer);          // @launch
  cl::enqueueReadBuffer(buffer, CL_TRUE, 0, 4096, x.data());
  return x[5] != 2;
}
