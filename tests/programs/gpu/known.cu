// Known numbers of launches and bytes. With an argument, it prints what CUDA itself measures.
#include "common.cuh"
#include <string.h>
#include <unistd.h>

constexpr int N = 1 << 24;

namespace demo {
template <typename T> __global__ void scale(T *data, T factor) {
  extern __shared__ T staged[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = data[i];
  data[i] = staged[threadIdx.x] * factor;
}
} // namespace demo

static __global__ void increment(float *data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int argc, char **) {
  float *pageable = (float *)malloc(N * 4), *pinned, *a, *b, spin_ms, copy_ms;
  explicit_bzero(pageable, N * 4);
  cudaStream_t stream;
  cudaEvent_t marks[3];
  CHECK(cudaMalloc(&a, N * 4));
  CHECK(cudaMalloc(&b, N * 4));
  CHECK(cudaMallocHost(&pinned, N * 4));
  CHECK(cudaStreamCreate(&stream));
  for (auto &mark : marks) CHECK(cudaEventCreate(&mark));

  CHECK(cudaMemset(b, 0, N * 4));
  CHECK(cudaMemcpy(a, pageable, N * 4, cudaMemcpyHostToDevice)); // @upload
  for (int i = 0; i < 7; i++)
    increment<<<N / 256, 256>>>(a); // @first
  for (int i = 0; i < 3; i++)
    increment<<<N / 256, 256>>>(a); // @second
  demo::scale<float><<<N / 128, 128, 40000>>>(a, 2); // @scale
  spin<<<1, 1>>>(1000);
  CHECK(cudaDeviceSynchronize());

  // The first kernel keeps the stream busy, so that the events time no launch latency.
  spin<<<1, 1, 0, stream>>>(2000000);
  CHECK(cudaEventRecord(marks[0], stream));
  spin<<<dim3(2, 3, 4), dim3(8, 4), 0, stream>>>(5000000); // @timed
  CHECK(cudaEventRecord(marks[1], stream));
  CHECK(cudaMemcpyAsync(pinned, a, N * 4, cudaMemcpyDeviceToHost, stream)); // @download
  CHECK(cudaEventRecord(marks[2], stream));
  CHECK(cudaStreamSynchronize(stream));

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(b, a, 4096, cudaMemcpyDeviceToDevice, stream));
  empty<<<1, 1, 0, stream>>>();
  usleep(250000); // The tracer's own thread must not spoil a capture.
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  for (int i = 0; i < 4; i++)
    CHECK(cudaGraphLaunch(executable, stream)); // @graph
  CHECK(cudaStreamSynchronize(stream));

  int blocks, threads;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, demo::scale<float>, 128, 40000));
  CHECK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, demo::scale<float>));
  CHECK(cudaEventElapsedTime(&spin_ms, marks[0], marks[1]));
  CHECK(cudaEventElapsedTime(&copy_ms, marks[1], marks[2]));
  if (argc > 1)
    printf("{\"spin_ns\": %.0f, \"copy_ns\": %.0f, \"occupancy\": %f, \"registers\": %d}\n", spin_ms * 1e6,
           copy_ms * 1e6, blocks * 128.0 / threads, attributes.numRegs);
  CHECK(cudaFree(b));
  return pinned[N - 1] != 20;
}
