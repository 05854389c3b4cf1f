! Every step sends all three arrays, though the conductivity never changes.
include 'problem.f90'

program heat
  use problem
  implicit none
  real(8), allocatable :: u(:, :), next(:, :), conductivity(:, :)
  integer :: step
  call set_up(u, next, conductivity)
  do step = 1, steps, 2
    call diffuse(u, next, conductivity)
    call diffuse(next, u, conductivity)
  end do
  print '(a, f12.3)', 'heat:', sum(u)
end program
