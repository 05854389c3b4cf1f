! Maps members of a COMMON block, and ends in a region.
program stops
  implicit none
  integer :: n
  real :: first(30)
  real(8) :: second(40)
  common /store/ first, n, second
  !$omp target data map(to: second) ! // @data
  !$omp end target data
  !$omp target map(first) ! // @last
  first(1) = 2
  stop 3
  !$omp end target
end program
