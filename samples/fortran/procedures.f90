! Module procedures, contained procedures, recursion and procedure arguments.
module quadrature
   implicit none
   abstract interface
      real(8) function integrand(x)
         real(8), intent(in) :: x
      end function integrand
   end interface
contains
   real(8) function midpoint(f, pieces)            ! calls: 2
      procedure(integrand) :: f
      integer, intent(in) :: pieces
      integer :: i
      midpoint = 0                                 ! count: 2
      do i = 1, pieces                             ! count: 14; loop: 2 entries, 12 trips
         midpoint = midpoint + f(centre(i))        ! count: 12; calls centre: 12; calls square: 8; calls cube: 4
      end do
      midpoint = midpoint / pieces                 ! count: 2
   contains
      real(8) function centre(piece)               ! calls: 12
         integer, intent(in) :: piece
         centre = (piece - 0.5d0) / pieces         ! count: 12
      end function centre
   end function midpoint

   real(8) function square(x)                      ! calls: 8
      real(8), intent(in) :: x
      square = x * x                               ! count: 8
   end function square

   real(8) function cube(x)                        ! calls: 4
      real(8), intent(in) :: x
      cube = x * x * x                             ! count: 4
   end function cube

   subroutine unused(x)                            ! calls: 0
      real(8), intent(out) :: x
      x = 0                                        ! count: 0
   end subroutine unused
end module quadrature

program procedures
   use quadrature
   implicit none
   integer :: moves

   print '(f8.5)', midpoint(square, 8)             ! count: 1; calls quadrature::midpoint: 1
   print '(f8.5)', midpoint(cube, 4)               ! count: 1; calls quadrature::midpoint: 1
   moves = 0
   call hanoi(3)                                   ! count: 1; calls hanoi: 1
   print '(i0)', moves                             ! count: 1
contains
   recursive subroutine hanoi(discs)               ! calls: 15
      integer, intent(in) :: discs
      if (discs == 0) return                       ! count: 15
      call hanoi(discs - 1)                        ! count: 7; calls hanoi: 7
      moves = moves + 1                            ! count: 7
      call hanoi(discs - 1)                        ! count: 7; calls hanoi: 7
   end subroutine hanoi
end program procedures
