! Steady heat flow in a square plate, by Jacobi iteration. One statement wastes most of the time.
module grid
   implicit none
   integer, parameter :: n = 128
contains
   subroutine set_edges(u)
      real(8), intent(out) :: u(n, n)
      u = 1
      u(:, 1) = 100
   end subroutine set_edges

   subroutine relax(u, old)                        ! calls: 1000
      real(8), intent(inout) :: u(n, n)
      real(8), intent(in) :: old(n, n)
      integer :: i, j
      do j = 2, n - 1                              ! count: 127000; loop: 1000 entries, 126000 trips
         do i = 2, n - 1
            u(i,j) = 0.25d0 * (old(i-1,j) + old(i+1,j) &   ! count: 15876000
                               + old(i,j-1) + old(i,j+1))
         end do
      end do
   end subroutine relax

   real(8) function change(u, old, order)
      real(8), intent(in) :: u(n, n), old(n, n), order
      ! The order is 2, but as a real exponent it costs a call of pow for every point.
      change = sum((u / old)**order - 1)           ! count: 1000
      change = change / n**2
   end function change
end module grid

program heat
   use grid
   implicit none
   real(8), save :: u(n, n), old(n, n)
   real(8) :: last_change
   integer :: step

   call set_edges(u)
   do step = 1, 1000
      old = u
      call relax(u, old)
      last_change = change(u, old, 2d0)
      if (last_change > 1d6) then
         error stop 'the iteration diverges'       ! count: 0
      end if
   end do
   print '(a, f8.4, a, es10.3)', 'centre ', u(n/2, n/2), ', last change ', last_change
end program heat
