// Nearly all of its CPU time, page faults and context switches are in kernels, on two threads.
#include "busy.h"
#include <sys/mman.h>

enum { PAGES = 20000 };

int main(void) {
  for (int launch = 0; launch < 4; launch++) {
#pragma omp target teams num_teams(2) // @working
    FOR_SECONDS(0.1) __asm__ volatile("" ::"r"(i));
  }
#pragma omp target parallel // @faulting
  {
    volatile char *pages = mmap(NULL, PAGES * 4096L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * 4096L, MADV_NOHUGEPAGE);
    for (long page = 0; page < PAGES; page++) pages[page * 4096];
  }
#pragma omp target // @regions
  for (int region = 0; region < 50; region++) {
#pragma omp parallel
    FOR_SECONDS(0.002) __asm__ volatile("" ::"r"(i));
  }
#pragma omp target parallel // @sleeping
  for (int nap = 0; nap < 100; nap++) usleep(100);
}
