// maps MAPS REPEATS: `enter data` and `exit data` with that many maps, each of an array behind a pointer
// that is mapped too. The calls are those that clang or GCC would make. Prints the nanoseconds of
// processor time per map.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BYTES = 64 };
static long maps;
static void **pointers, **addresses;
static int64_t *sizes;

#ifdef __clang__
static struct location { int32_t flags[4]; const char *source; } here = {{0, 2}, ";maps.c;main;1;1;;"};
typedef void Construct(struct location *, int64_t device, int32_t count, void **bases, void **begins, int64_t *sizes,
                       int64_t *types, char **names, void **mappers);
Construct __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper;
enum { TO = 1, FROM = 2, POINTER_AND_OBJECT = 0x10 };
static void **bases;
static char **names;
static int64_t *entering, *leaving;

static void describe(void) {
  bases = calloc(maps, 8), names = calloc(maps, 8), entering = calloc(maps, 8), leaving = calloc(maps, 8);
  for (long i = 0; i < maps; i++) {
    bases[i] = pointers + i, addresses[i] = pointers[i], sizes[i] = BYTES;
    entering[i] = TO | POINTER_AND_OBJECT, leaving[i] = FROM | POINTER_AND_OBJECT;
    sprintf(names[i] = malloc(48), ";a%ld[0:64];maps.c;1;1;;", i);
  }
}

static void enter_and_exit(void) {
  __tgt_target_data_begin_mapper(&here, -1, maps, bases, addresses, sizes, entering, names, NULL);
  __tgt_target_data_end_mapper(&here, -1, maps, bases, addresses, sizes, leaving, names, NULL);
}
#else
void GOMP_target_enter_exit_data(int device, size_t count, void **addresses, int64_t *sizes, uint16_t *kinds,
                                 unsigned flags, void **depend);
enum { TO = 0x301, FROM = 0x302, ATTACH = 0x350, DETACH = 0x351, EXIT_DATA = 2 };
static uint16_t *entering, *leaving;

static void describe(void) {
#pragma omp target enter data map(alloc: pointers[0:maps])
  entering = calloc(2 * maps, 2), leaving = calloc(2 * maps, 2);
  for (long i = 0; i < maps; i++) {
    addresses[2 * i] = pointers[i], sizes[2 * i] = BYTES, entering[2 * i] = TO, leaving[2 * i] = FROM;
    addresses[2 * i + 1] = pointers + i, entering[2 * i + 1] = ATTACH, leaving[2 * i + 1] = DETACH;
  }
}

static void enter_and_exit(void) {
  GOMP_target_enter_exit_data(-1, 2 * maps, addresses, sizes, entering, 0, NULL);
  GOMP_target_enter_exit_data(-1, 2 * maps, addresses, sizes, leaving, EXIT_DATA, NULL);
}
#endif

int main(int argc, char **argv) {
  long repeats = atol(argv[2]);
  maps = atol(argv[1]);
  pointers = calloc(maps, 8), addresses = calloc(2 * maps, 8), sizes = calloc(2 * maps, 8);
  for (long i = 0; i < maps; i++) pointers[i] = calloc(BYTES, 1);
#pragma omp target
  {}
  describe();
  clock_t start = clock();
  for (long i = 0; i < repeats; i++) enter_and_exit();
  printf("%.1f\n", (clock() - start) * (1e9 / CLOCKS_PER_SEC) / (maps * repeats));
}
