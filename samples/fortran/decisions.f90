! The loops and checks that a compiler adds are not branches of the source. Every branch here is taken.
! flags: -fcheck=all
program decisions
   implicit none
   real(8), allocatable :: a(:), b(:)
   integer :: i, k

   allocate(a(10), b(10))                          ! count: 1; branches: none
   a = 1                                           ! count: 1; branches: none
   b = a * 2                                       ! count: 1; branches: none
   k = 0
   do i = 1, 5                                     ! count: 6; branches: 5 1
      if (i > 2 .and. a(i) > 0) k = k + 1          ! count: 5; branches: 3 2
      if (i > 3) a = a + b                         ! count: 5; branches: 2 3
      if (any(a > 2)) then                         ! count: 5; branches: 2 3
         k = k + 1                                 ! count: 2
      end if
      if (maxval(a) == 1d0) k = k + 2              ! count: 5; branches: 3 2
      where (a > 4) b = 0                          ! count: 5; branches: none
   end do
   do i = k, 1, -k / 2                             ! branches: 3 1
      print *, a(1:2), i                           ! count: 3; branches: none
   end do
   deallocate(a, b)                                ! count: 1; branches: none
end program decisions
