! A WHERE or FORALL block is one statement. Implied DO and DO CONCURRENT.
program masks
   implicit none
   integer :: a(6), b(6), m(3, 3), i, j, step
   character(40) :: text

   a = [(i, i = 1, 6)]                             ! count: 1
   b = 0                                           ! count: 1
   do step = 1, 2                                  ! count: 3; loop: 1 entries, 2 trips
      where (a > 2)                                ! count: 2
         b = b + a
      end where
      where (a > 4)                                ! count: 2
         b = b + 1
         a = a - 1
      elsewhere
         b = b - 1
      end where
      where (a > 3)                                ! count: 2
         b = 2
      elsewhere
         b = 3
      end where
      forall (i = 1:3, j = 1:3)                    ! count: 2
         m(i, j) = i * j + step
      end forall
      forall (i = 2:6, a(i) > 2)                   ! count: 2
         a(i) = a(i - 1) + 1
         b(i) = b(i) + i
      end forall
      write (text, '(6i4)') (a(i) + i, i = 1, 6)   ! count: 2
      read (text, '(6i4)') (a(7 - i), i = 1, 6)    ! count: 2
      do concurrent (i = 1:6)                      ! count: 14
         a(i) = a(i) - i                           ! count: 12
         b(i) = b(i) + 1                           ! count: 12
      end do
      do concurrent (i = 1:3, j = 1:3)
         if (i == j) then                          ! count: 18
            m(i, j) = 0                            ! count: 6
         end if
      end do
      do concurrent (i = 1:6, mod(i, 3) == 0)     ! count: 14
         b(i) = b(i) * 2                           ! count: 4
      end do
   end do
   print '(21i4)', a, b, m                         ! count: 1
end program masks
