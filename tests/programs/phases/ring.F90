! Built with -DBINDING=mpi or mpi_f08. GCC runs the region on the host.
program ring
  use BINDING
  use offscope
  implicit none
  integer :: rank, got, error, work
  character(20) :: name = "ring"
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  !$omp target map(from: work)
  work = 1
  !$omp end target
  call offscope_push(name)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 5, got, 1, MPI_INTEGER, 1 - rank, 5, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, error)
  call offscope_pop()
  if (got /= 1 - rank .or. error /= 0) stop 1
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
