! The arrays stay on the device for all steps, and only the result comes back.
include 'problem.f90'

program heat
  use problem
  implicit none
  real(8), allocatable :: u(:, :), next(:, :), conductivity(:, :)
  integer :: step
  call set_up(u, next, conductivity)
  !$omp target data map(tofrom: u) map(to: next, conductivity)
  do step = 1, steps, 2
    call diffuse(u, next, conductivity)
    call diffuse(next, u, conductivity)
  end do
  !$omp end target data
  print '(a, f12.3)', 'heat:', sum(u)
end program
