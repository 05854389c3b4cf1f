// Rank 1 has the long kernel, and the others wait for its halo. With an argument, no rank offloads.
#include <mpi.h>
#include <offscope.h>
#include <stdio.h>
#include <unistd.h>

int halo(int offloads) {
  int rank, size, got = -1, sum = 0;
  MPI_Request request;
  MPI_Init(NULL, NULL), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD); // @early
  if (offloads) {
#pragma omp target device(rank)
    usleep(rank == 1 ? 1500000 : 0);
  }
  offscope_push("exchange");
  double start = MPI_Wtime();
  MPI_Irecv(&got, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, &request);
  for (int to = 0; rank == 1 && to < size; to++) MPI_Send(&size, 1, MPI_INT, to, 7, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE); // @wait
  printf("%d %.0f\n", rank, 1e9 * (MPI_Wtime() - start));
  offscope_pop();
  MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 3, &sum, 1, MPI_INT, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return got != size || sum != (rank + size - 1) % size;
}

#ifndef LIBRARY
int main(int argc, char **argv) { return halo(argc == 1); }
#endif
