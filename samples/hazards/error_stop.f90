! ERROR STOP inside a procedure. The runtime prints a backtrace.
! exit: 9
! stderr: varies
program failing
   implicit none
   integer :: i, checked

   checked = 0
   do i = 1, 10                                    ! count: 4
      call check(i)                                ! count: 4
      checked = checked + 1                        ! count: 3
   end do
   print '(i0)', checked                           ! count: 0
contains
   subroutine check(n)                             ! calls: 4
      integer, intent(in) :: n
      if (n == 4) then                             ! count: 4
         error stop 9                              ! count: 1
      end if
      print '(i0, a)', n, ' is fine'               ! count: 3
   end subroutine check
end program failing
