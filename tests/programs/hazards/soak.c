// soak THREADS KERNELS: each thread runs that many, or goes on for ever with 0. The file "counts" has
// the process id, and how many kernels have begun and finished. After each tenth, the peak memory is printed in KiB.
#include "offload.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static struct { atomic_long pid, begun, finished; } *counts;
static pthread_barrier_t together;
static int kernels;

static long peak(void) {
  char line[256];
  long kib = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kib);
  return fclose(status), kib;
}

static void *work(void *unused) {
  while (!kernels) counts->begun++, offload(1), counts->finished++;
  for (int tenth = 0; tenth < 10; tenth++) {
    offload(kernels / 10);
    if (pthread_barrier_wait(&together)) printf("%ld\n", peak());
  }
  return NULL;
}

int main(int argc, char **argv) {
  int count = atoi(argv[1]), file = open("counts", O_RDWR | O_CREAT, 0666);
  pthread_t threads[count];
  kernels = atoi(argv[2]);
  OK(ftruncate(file, sizeof *counts));
  counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  counts->pid = getpid();
  start();
  pthread_barrier_init(&together, NULL, count);
  for (int i = 0; i < count; i++) pthread_create(threads + i, NULL, work, NULL);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
