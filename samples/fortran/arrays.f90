! Array statements count once per execution, and a continued statement is one row.
program arrays
   implicit none
   integer, parameter :: n = 6
   real(8) :: u(n), v(n), m(3, 3), total
   real(8), allocatable :: work(:)
   integer :: i, j, step

   u = [(real(i, 8), i = 1, n)]                    ! count: 1
   v = 0                                           ! count: 1
   do step = 1, 4                                  ! count: 5; loop: 1 entries, 4 trips
      u(2:n-1) = 0.5d0 * (u(1:n-2) &               ! count: 4
                          + u(3:n))
      v = v + &                                    ! count: 4
          ! A comment and a blank line may stand inside a statement.

          u * step &
          & - 1
      where (v > 10) v = v - 10                    ! count: 4
      total = sum(u * v) + maxval(abs(v))          ! count: 4
   end do
   forall (i = 1:3, j = 1:3) m(i, j) = i + 2 * j   ! count: 1
   m = matmul(m, transpose(m))                     ! count: 1
   work = u(n:1:-1)                                ! count: 1
   if (any(work < 0)) then                         ! count: 1
      work = 0                                     ! count: 0
   end if
   print '(a, 3f10.2)', 'sums, with a ! and &
      &a break in the text:', total, sum(m), work(1)
   print '(6f8.2)', (v(i), i = 1, n)               ! count: 1
end program arrays
