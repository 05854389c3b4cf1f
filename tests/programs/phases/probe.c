// Has no MPI, and looks for one as libraries do.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Init(void *, void *), MPI_Initialized(int *), MPI_Barrier(int);

int main(void) {
  const char *names[] = {"MPI_Init", "MPI_Init_thread", "MPI_Comm_rank", "PMPI_Init", "PMPI_Barrier", "MPI_Send_c"};
  for (int i = 0; i < 6; i++) printf("%d", dlsym(RTLD_DEFAULT, names[i]) != NULL);
  printf("%d %d %d\n", MPI_Init != NULL, MPI_Initialized != NULL, MPI_Barrier && MPI_Barrier(0) == 0);
}
