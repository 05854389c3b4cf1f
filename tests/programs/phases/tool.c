// A PMPI tool.
#include <mpi.h>
#include <stdio.h>

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  fputs("the tool waits\n", stderr);
  return PMPI_Wait(request, status);
}
