// Kernels with resources and atomics that are known from their source.
#include <cuda/atomic>

__device__ __noinline__ void tally(int *cell) { atomicAdd(cell, 1); }

extern "C" __global__ void histogram(const int *keys, int *bins, double *sum) {
  __shared__ int own[256];
  __shared__ double part[2];
  atomicAdd(own + keys[threadIdx.x], 1);
  atomicAdd(part + keys[threadIdx.x + 1], 1.0 * keys[0]); // @shared_double
  __syncthreads();
  atomicMax(bins + threadIdx.x, own[threadIdx.x]);
  sum[1] = atomicAdd(sum + own[0], part[0]);
}

extern "C" __global__ void caller(int *cells) { tally(cells + threadIdx.x); }

extern "C" __global__ void __launch_bounds__(1024, 2) spilling(double *values) { // @spilling
  double kept[48];
#pragma unroll
  for (int i = 0; i < 48; i++) kept[i] = values[threadIdx.x * i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 48; i++) values[threadIdx.x + i] = kept[i] * kept[47 - i];
}

// It has a stack, and spills nothing.
extern "C" __global__ void indexed(int *values, int n) {
  int table[64];
#pragma unroll 1
  for (int i = 0; i < n; i++) table[i] = values[i];
  values[0] = table[values[64]];
}

extern "C" __global__ void __launch_bounds__(128) tiled(float *values) {
  __shared__ float tile[12000];
  tile[threadIdx.x] = values[0];
  __syncthreads();
  values[1] = tile[(int)values[2]];
}

extern "C" __global__ void ordered(int *cells) {
  cuda::atomic_ref<int>(cells[threadIdx.x]).fetch_add(1); // @ordered
}

extern "C" __global__ void lock(int *flag, int *data) {
  while (atomicCAS(flag, 0, 1) != 0) {}
  __threadfence();
  data[0]++;
  __threadfence();
  atomicExch(flag, 0);
}

// One attempt for each cell is no retry loop, and neither is a search for a free cell.
extern "C" __global__ void attempts(int *cells, int n) {
#pragma unroll 1
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicCAS(cells + i, cells[i], cells[i] * 3);
#pragma unroll 1
  for (int slot = n; atomicCAS(cells + slot, -1, n) != -1;) slot++;
}

// Where the address is shared the assembler falls back on a loop, which the user has not asked for.
extern "C" __global__ void anywhere(double *sum, int n) {
  __shared__ double own;
  atomicAdd(threadIdx.x < n ? &own : sum, 1.0);
}

extern "C" __global__ void largest(float *most, float value) {
  int old = *(int *)most, expected;
  do {
    expected = old;
    old = atomicCAS((int *)most, expected, __float_as_int(fmaxf(value, __int_as_float(expected)))); // @largest
  } while (old != expected);
}

int main() {}
