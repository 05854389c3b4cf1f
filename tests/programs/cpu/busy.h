#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static inline double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

// Repeats a statement until the thread has had the processor for so long, which makes as many
// samples on a fast machine as on a busy one. `i` is a new random number each time.
#define FOR_SECONDS(length)                                                                          \
  for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + (length); seconds(CLOCK_THREAD_CPUTIME_ID) < end;) \
    for (unsigned turn = 0, state = 1e9 * (seconds(CLOCK_MONOTONIC) - (long)seconds(CLOCK_MONOTONIC)), i = state >> 8; turn < 4000; \
         turn++, state = state * 1664525 + 1013904223, i = state >> 8)

#define THREAD omp_get_thread_num()
