! The Fortran runtime starts a shell.
program commands
   implicit none
   integer :: i, status, total

   total = 0
   status = 0
   do i = 1, 3                                     ! count: 4
      call execute_command_line('echo child; exit 7', exitstat=status)   ! count: 3
      total = total + status                       ! count: 3
   end do
   print '(i0)', total                             ! count: 1
   if (total /= 21) error stop
end program commands
