// sites SITES REPEATS [THREADS]: each thread runs that many different constructs in turn, with one map
// each. The calls are those that clang would make for `target update`, or GCC for a region on the
// host. Prints the nanoseconds of processor time per construct.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long sites, repeats;
static double value;

#ifdef __clang__
static struct location { int32_t flags[4]; char *source; } *locations;
void __tgt_target_data_update_mapper(struct location *, int64_t device, int32_t count, void **bases, void **begins,
                                     int64_t *sizes, int64_t *types, const char **names, void **mappers);

static void describe(void) {
  locations = calloc(sites, sizeof *locations);
  for (long i = 0; i < sites; i++) sprintf(locations[i].source = malloc(48), ";sites.c;main;%ld;1;;", i + 1);
}

static void construct(long site) {
  void *address = &value;
  int64_t size = sizeof value, to = 1;
  const char *name = ";value;sites.c;1;1;;";
  __tgt_target_data_update_mapper(locations + site, -1, 1, &address, &address, &size, &to, &name, NULL);
}
#else
void GOMP_target_ext(int device, const void *region, size_t count, void **addresses, size_t *sizes, uint16_t *kinds,
                     unsigned flags, void **depend, void **arguments);
// Each byte is an empty region: x86's `ret`.
extern const char regions[], regions_end[];
__asm__(".pushsection .text; regions: .fill 1000000, 1, 0xc3; regions_end: .popsection");

static void describe(void) {
  if (sites > regions_end - regions) exit(2);
}

static void construct(long site) {
  enum { ON_HOST = -2 };
  void *address = &value, *arguments = NULL;
  size_t size = sizeof value;
  uint16_t to = 0x301;
  GOMP_target_ext(ON_HOST, regions + site, 1, &address, &size, &to, 0, NULL, &arguments);
}
#endif

static void *work(void *unused) {
  for (long i = 0; i < repeats; i++)
    for (long site = 0; site < sites; site++) construct(site);
  return NULL;
}

int main(int argc, char **argv) {
  long threads = argc > 3 ? atol(argv[3]) : 1;
  pthread_t others[threads];
  sites = atol(argv[1]), repeats = atol(argv[2]);
  describe();
#pragma omp target enter data map(to: value)
#pragma omp target
  {}
  clock_t start = clock();
  for (long t = 1; t < threads; t++) pthread_create(others + t, NULL, work, NULL);
  work(NULL);
  for (long t = 1; t < threads; t++) pthread_join(others[t], NULL);
  printf("%.1f\n", (clock() - start) * (1e9 / CLOCKS_PER_SEC) / (sites * repeats * threads));
}
