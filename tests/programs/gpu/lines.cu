// Each way in which nvcc's stubs come between a launch and the runtime.
__global__ void plain() {}
static __global__ void hidden(int) {}
extern "C" __global__ void unmangled() {}
__global__ void saxpy(float) {}

namespace demo {
template <typename T> __global__ void scale(T) {}
} // namespace demo

static void saxpy() {
  saxpy<<<1, 1>>>(2.0f); // @namesake
}

static void cudaWrapper() {
  plain<<<1, 1>>>(); // @wrapper
}

// At -O2 this ends in a jump to the kernel's stub.
__attribute__((noinline)) void launcher(int n) {
  hidden<<<1, 1>>>(n); // @tail
}

int main() {
  for (volatile int i = 0; i < 2; i = i + 1) {
    plain<<<1, 1>>>(); // @plain
    hidden<<<1, 1>>>(1); // @hidden
    demo::scale<<<1, 1>>>(1.0f); // @template
    unmangled<<<1, 1>>>(); // @c
    launcher(i);
    saxpy();
    cudaWrapper();
  }
  return cudaDeviceSynchronize();
}
