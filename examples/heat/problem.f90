! Heat spreads over a plate whose left edge is kept hot.
module problem
  implicit none
  integer, parameter :: n = 256, steps = 100
contains
  subroutine set_up(u, next, conductivity)
    real(8), allocatable, intent(out) :: u(:, :), next(:, :), conductivity(:, :)
    allocate(u(n, n), conductivity(n, n))
    u = 0
    u(1, :) = 100
    next = u
    conductivity = 0.2d0
    conductivity(:, n / 2:) = 0.1d0
  end subroutine

  subroutine diffuse(old, new, k)
    real(8), intent(in) :: old(n, n), k(n, n)
    real(8), intent(inout) :: new(n, n)
    integer :: i, j
    !$omp target teams distribute parallel do collapse(2) map(to: old, k) map(tofrom: new)
    do j = 2, n - 1
      do i = 2, n - 1
        new(i, j) = old(i, j) + k(i, j) * (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1) - 4 * old(i, j))
      end do
    end do
  end subroutine
end module
