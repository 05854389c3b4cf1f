! flang cannot link target regions for the host plugin, so this has only data directives.
program waste
  implicit none
  real(8) :: field(4096)
  integer :: step
  field = 1
  do step = 1, 5
    !$omp target enter data &
    !$omp map(to: field)
    !$omp target exit data map(from: field)
  end do
  !$omp target enter data map(alloc: field)
  print *, field(1)
end program
