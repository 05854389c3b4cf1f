// job MODE: each rank runs 5 kernels. With "straggler" rank 2 works longer, with "shared" all use device 0, and
// with "killed" rank 0 fails, rank 1 dies and rank 3 dies before it offloads. MPI is optional.
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

int main(int argc, char **argv) {
  int rank = atoi(getenv("PMI_RANK") ?: "0"), steps = 0;
#ifdef WITH_MPI
  MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
  int device = strcmp(argv[1], "shared") ? rank % omp_get_num_devices() : 0, is_killed = !strcmp(argv[1], "killed");
  int pause = rank == 2 && !strcmp(argv[1], "straggler") ? 600000 : 0;
  if (is_killed && rank == 3) raise(SIGKILL);
  for (int step = 0; step < 5; step++) {
#pragma omp target device(device) map(tofrom: steps) // @step
    steps += 1 + usleep(pause);
  }
  if (is_killed && rank == 1) raise(SIGKILL);
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  return steps != 5 || (is_killed && rank == 0);
}
