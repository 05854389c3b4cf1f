// One kernel for each way of using atomics.
#include "busy.h"
#include <pthread.h>

#pragma omp declare target
long hits[4], total;
#pragma omp end declare target

static void reuse_an_address(void) {
  long first[4] = {0}, second[4] = {0}, *at[2];
#pragma omp target parallel map(tofrom: first) map(from: at[0:1])
  FOR_SECONDS(0.08) {
#pragma omp atomic
    first[1] += 2; // @first
    if (turn == 0) at[0] = first;
  }
#pragma omp target parallel map(tofrom: second) map(from: at[1:1])
  FOR_SECONDS(0.08) {
#pragma omp atomic
    second[3] ^= i; // @second
    if (turn == 0) at[1] = second;
  }
  if (at[0] != at[1]) puts("the runtime did not reuse the address");
}

static void *alone(void *shared) {
  long *count = shared;
#pragma omp target is_device_ptr(count)
  FOR_SECONDS(0.15) {
#pragma omp atomic
    *count |= i; // @concurrent
  }
  return NULL;
}

int main(void) {
  int slots[64] = {0}, size = 1 << 24, *large = calloc(size, sizeof *large);
  float sum = 0;
  reuse_an_address();

#pragma omp target parallel
  FOR_SECONDS(0.08) {
#pragma omp atomic
    hits[2]++; // @static
  }

#pragma omp target parallel map(tofrom: sum)
  FOR_SECONDS(0.08) {
#pragma omp atomic
    sum += 0.5f; // @float
  }

  // A barrier parts the threads' turns at each word.
#pragma omp target parallel map(tofrom: slots)
  for (int phase = 0; phase < 4; phase++) {
    int *slot = slots + (THREAD + phase) % 2 * 32;
    FOR_SECONDS(0.03) __atomic_fetch_add(slot, 1, __ATOMIC_RELAXED); // @phases
#pragma omp barrier
  }

#pragma omp target map(tofrom: slots)
  FOR_SECONDS(0.08) __atomic_exchange_n(slots, i, __ATOMIC_RELAXED); // @serial

#pragma omp target parallel map(tofrom: large[0:size])
  FOR_SECONDS(0.2) __atomic_fetch_add(large + i % size, 1, __ATOMIC_RELAXED); // @scattered

#pragma omp target parallel for map(tofrom: slots) // @brief
  for (int i = 0; i < 100000; i++) __atomic_fetch_add(slots, 1, __ATOMIC_RELAXED);

  // The other thread runs its task from the barrier at the region's end.
#pragma omp target parallel map(tofrom: slots)
#pragma omp masked
  for (int task = 0; task < 2; task++) {
#pragma omp task
    FOR_SECONDS(0.15) __atomic_fetch_add(slots + 5, 1, __ATOMIC_RELAXED); // @task
  }

#pragma omp target parallel map(tofrom: slots)
#pragma omp single
  for (int task = 0; task < 100; task++) {
#pragma omp task depend(inout: slots)
    FOR_SECONDS(0.001) __atomic_fetch_add(slots, 1, __ATOMIC_RELAXED); // @chained
  }

#pragma omp target
  FOR_SECONDS(0.08) __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED); // @scalar

#pragma omp target parallel // @none
  FOR_SECONDS(0.04) __asm__ volatile("" ::"r"(i));

  pthread_t other;
  long *shared = omp_target_alloc(sizeof *shared, 0);
  pthread_create(&other, NULL, alone, shared);
  alone(shared);
  pthread_join(other, NULL);
}
