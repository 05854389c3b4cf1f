// Counts how often each of a few values occurs in a long array.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { VALUES = 1 << 22, BINS = 8, ROUNDS = 10 };

static void count(const unsigned char *values, int n, int *bins);

int main(void) {
  unsigned char *values = malloc(VALUES);
  int bins[BINS] = {0}, expected[BINS] = {0};
  for (unsigned i = 0, random = 1; i < VALUES; i++) {
    random = random * 1664525 + 1013904223;
    expected[values[i] = (random >> 24) % BINS] += ROUNDS;
  }
#pragma omp target data map(to: values[0:VALUES])
  for (int round = 0; round < ROUNDS; round++) count(values, VALUES, bins);

  for (int bin = 0; bin < BINS; bin++) {
    printf("%d%c", bins[bin], bin + 1 < BINS ? ' ' : '\n');
    if (bins[bin] != expected[bin]) return 1;
  }
}
