! Allocatable arrays, sections, dummy arguments and a derived type.
module fields
  implicit none
  real(8), allocatable :: shared(:)
  type block
    integer :: n
    real(8) :: weights(5000)
  end type
contains
  subroutine step(assumed, explicit, n)
    integer :: n, i
    real(8) :: assumed(:), explicit(n)
    !$omp target teams distribute parallel do map(tofrom: assumed) map(to: explicit) ! // @step
    do i = 1, n
      assumed(i) = assumed(i) + explicit(i)
    end do
  end subroutine
end module

program arrays
  use fields
  implicit none
  real(8), allocatable :: vector(:), matrix(:, :)
  real(8) :: fixed(5000), other(6000)
  type(block) :: part
  allocate(vector(5000), matrix(100, 100), shared(5000))
  vector = 1; matrix = 2; fixed = 3; shared = 4
  !$omp target data map(to: matrix(:, 2:51), shared) map(from: other(11:5010)) ! // @data
  call step(vector, fixed, 5000)
  !$omp target map(part%weights) ! // @member
  part%weights(1) = 1
  !$omp end target
  !$omp end target data
  print *, vector(1)
end program
