// Finishes one kernel, and is killed 300 ms into the next.
#include <signal.h>
#include <unistd.h>

int main(void) {
#pragma omp target
  {}
#pragma omp target // @hang
  {
    usleep(300000);
    raise(SIGKILL);
  }
}
