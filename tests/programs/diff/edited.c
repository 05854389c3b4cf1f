// edited MICROSECONDS [fail|die|fallback]: three regions in one function, of which the second sleeps that long.
// With -DEDITED all have moved, the first and third have changed places, and a new one has the first one's line.
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  const char *mode = argc > 2 ? argv[2] : "";
  int pause = atoi(argv[1]), device = strcmp(mode, "fallback") ? 0 : omp_get_initial_device();
  int first = 0, second = 0, third = 0, added = 0;
  for (int step = 0; step < 20; step++) {
#ifndef EDITED
#line 100
#pragma omp target map(tofrom: first)
    first += 1 + usleep(step % 2 ? 3000 : 1000);
#pragma omp target device(device) map(tofrom: second)
    second += 1 + usleep(pause);
#pragma omp target map(tofrom: third)
    third++;
#else
#line 100
#pragma omp target map(tofrom: added)
    added++;
#pragma omp target map(tofrom: third)
    third++;
#pragma omp target device(device) map(tofrom: second)
    second += 1 + usleep(pause);
#pragma omp target map(tofrom: first)
    first += 1 + usleep(step % 2 ? 3000 : 1000);
#endif
    if (step == 5 && !strcmp(mode, "fail")) return 1;
    if (step == 5 && !strcmp(mode, "die")) raise(SIGKILL);
  }
  return first + second + third != 60;
}
