! A fault in the middle of straight-line code. The runtime prints a backtrace and raises the signal again.
! exit: SIGSEGV
! stderr: varies
program crash
   implicit none
   integer, target :: value = 2
   integer, pointer, volatile :: p
   integer :: i, before, after

   before = 0
   after = 0
   p => value
   do i = 1, 10                                    ! count: 4
      if (i == 4) nullify (p)                      ! count: 4
      before = before + 1                          ! count: 4
      after = after + p                            ! count: 4; fault
      after = after + 1                            ! count: 3
      print '(2i4)', before, after                 ! count: 3
      flush (6)
   end do
   print '(a)', 'finished'                         ! count: 0
end program crash
