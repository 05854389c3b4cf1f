// scattered TRANSFERS sections|mappings: no two transfers are of the same range, so that the analysis
// has the most to remember.
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  long n = atol(argv[1]);
  char *data = calloc(n, 1);
  int sections = !strcmp(argv[2], "sections");
#pragma omp target data map(alloc: data[0:n]) if(sections)
  for (long i = 0; i < n; i++) {
    if (sections) {
#pragma omp target update to(data[i:1])
    } else {
#pragma omp target map(to: data[i:1])
      data[i] += 1;
    }
  }
}
