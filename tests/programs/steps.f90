! Step N calls `relax` with N cells.
program steps
   implicit none
   integer :: step, total

   total = 0                                    ! before
   do step = 1, 120                             ! outer header
      total = total + relax(step)               ! once a step
   end do
   ! a line with no code
   print *, total                               ! after
contains
   integer function relax(cells)
      integer, intent(in) :: cells
      integer :: cell

      relax = 0                                 ! once a call
      do cell = 1, cells                        ! inner header
         relax = relax + cell                   ! once a cell
      end do
   end function
end program
