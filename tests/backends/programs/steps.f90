program steps
   implicit none
   integer :: step
   do step = 1, 9
      call advance(step, [step, 2*step])
   end do
contains
   subroutine advance(step, pair)
      integer, intent(in) :: step, pair(2)
      print '(i0)', step + pair(1)   ! the place
   end subroutine
end program
