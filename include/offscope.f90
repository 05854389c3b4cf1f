! Names a program's phases for offscope. Compile this file with the program: there is no library to link, and without
! offscope these do nothing. Before glibc 2.34, link with -ldl.
!
!     use offscope
!     call offscope_push("solve")
!     ...
!     call offscope_pop()
module offscope
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: offscope_push, offscope_pop, offscope_pause, offscope_resume

  abstract interface
    subroutine phase_function(action, name) bind(c)
      import :: c_int, c_char
      integer(c_int), value :: action
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
  end interface

  interface
    type(c_funptr) function dlsym(handle, name) bind(c)
      import :: c_funptr, c_ptr, c_char
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    type(c_ptr) function dlerror() bind(c)
      import :: c_ptr
    end function
  end interface

  ! Threads that race store the same values, in this order.
  type(c_funptr), volatile :: address = c_null_funptr
  logical, volatile :: is_sought = .false.

contains

  ! Opens a range on this thread. The name is copied, without its trailing blanks.
  subroutine offscope_push(name)
    character(*), intent(in) :: name
    call tell(1, trim(name))
  end subroutine

  ! Closes the one that this thread opened last.
  subroutine offscope_pop()
    call tell(2, "")
  end subroutine

  ! These stop and restart recording in the whole process. They do not nest.
  subroutine offscope_pause()
    call tell(3, "")
  end subroutine

  subroutine offscope_resume()
    call tell(4, "")
  end subroutine

  subroutine tell(action, name)
    integer, intent(in) :: action
    character(*), intent(in) :: name
    procedure(phase_function), pointer :: phase
    type(c_funptr) :: found
    type(c_ptr) :: ignored
    if (.not. is_sought) then
      found = dlsym(c_null_ptr, "offscope_phase" // c_null_char)
      if (.not. c_associated(found)) ignored = dlerror()
      address = found
      is_sought = .true.
    end if
    found = address
    if (.not. c_associated(found)) return
    call c_f_procpointer(found, phase)
    call phase(int(action, c_int), name // c_null_char)
  end subroutine

end module
