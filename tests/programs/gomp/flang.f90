! flang cannot link target regions for the host plugin, so this has only data directives.
program names
  implicit none
  type parts
    real(8), allocatable :: first(:), second(:)
    real(8) :: inline(500)
  end type
  real(8), allocatable :: whole(:), matrix(:, :)
  real(8) :: fixed(5000)
  type(parts) :: x
  allocate(whole(1000), matrix(100, 100), x%first(2000), x%second(3000))
  !$omp target enter data map(to: whole, matrix(:,2:51), fixed(11:310))
  !$omp target enter data map(to: x%first, x%second, x%inline)
end program
