! Loops, EXIT and CYCLE, SELECT CASE and IF.
! exit: 4
program control
   implicit none
   integer :: i, j, n, total

   total = 0                                       ! count: 1
   do i = 1, 4                                     ! count: 5; loop: 1 entries, 4 trips
      do j = i, 3                                  ! count: 10; loop: 4 entries, 6 trips
         total = total + i * j                     ! count: 6
      end do
   end do

   do i = 10, 1, -3                                ! count: 5; loop: 1 entries, 4 trips; branches: 4 1
      total = total + i                            ! count: 4
   end do

   n = 100
   do while (n > 1)                                ! count: 7; loop: 1 entries, 6 trips; branches: 6 1
      n = n / 2                                    ! count: 6
   end do

   search: do i = 1, 20                            ! count: 9; loop: 1 entries, 9 trips; branches: 9 0
      if (mod(i, 2) == 0) cycle search             ! count: 9; branches: 5 4
      if (i > 7) then                              ! count: 5
         exit search                               ! count: 1
      end if
      total = total + i                            ! count: 4
   end do search

   do i = 1, 12                                    ! count: 13; loop: 1 entries, 12 trips
      select case (mod(i, 8))                      ! count: 12; branches: 1 4 2 3 1 0 1
      case (0)
         total = total + 1                         ! count: 1
      case (1, 2)
         total = total * 2                         ! count: 4
      case (3)
         total = total - 3                         ! count: 2
      case (4:5)
         total = total + i                         ! count: 3
      case (6)
         total = total / 2                         ! count: 1
      case (9)
         total = 0                                 ! count: 0
      case default
         total = total - i                         ! count: 1
      end select
      if (i < 3) then                              ! count: 12; branches: 2 10
         n = n + 1                                 ! count: 2
      else if (i < 8) then                         ! count: 10; branches: 5 5
         n = n + 2                                 ! count: 5
      else
         n = n + 3; total = total + 1              ! count: 5
      end if
   end do

   print '(2i8)', total, n                         ! count: 1
   stop 4                                          ! count: 1
end program control
