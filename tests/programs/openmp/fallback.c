#include <omp.h>

int main(int argc, char **argv) {
  int x = 0;
  for (int i = 0; i < 3; i++) {
#pragma omp target device(omp_get_initial_device()) map(tofrom: x) // @host
    x++;
  }
#pragma omp target map(tofrom: x) // @device
  x++;
  return x != 4;
}
