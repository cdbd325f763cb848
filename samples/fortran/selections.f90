! SELECT in each of its forms, whose choice of a case belongs to no case.
program selections
   implicit none
   character(3), parameter :: words(5) = ['one', 'two', 'one', 'six', 'ten']
   class(*), allocatable :: thing
   integer :: i, total
   logical :: odd

   total = 0                                       ! count: 1
   do i = 1, 5                                     ! count: 6; loop: 1 entries, 5 trips
      select case (i)                              ! count: 5
      case (1)
         total = total + 1                         ! count: 1
      case (2:3)
         total = total + 2                         ! count: 2
      end select

      select case (i)                              ! count: 5
      case (4)
         total = total * 2                         ! count: 1
      end select

      select case (i + 1)                          ! count: 5
      case (3:4)
         total = total + 3                         ! count: 2
         total = total * 3                         ! count: 2
      end select

      select case (words(i))                       ! count: 5
      case ('one')
         total = total + 1                         ! count: 2
      case ('two')
         total = total + 2                         ! count: 1
      case default
         total = total + 9                         ! count: 2
      end select

      select case (trim(words(i)) // 's')          ! count: 5
      case ('ones')
         total = total + 1                         ! count: 2
      case ('tens')
         total = total + 10                        ! count: 1
      end select

      odd = mod(i, 2) == 1                         ! count: 5
      select case (odd)                            ! count: 5
      case (.true.)
         select case (i)                           ! count: 3
         case (1)
            total = total + 5                      ! count: 1
         case default
            total = total - 5                      ! count: 2
         end select
      case (.false.)
         if (i > 2) then                           ! count: 2
            total = total - 1                      ! count: 1
         end if
      end select

      if (odd) then                                ! count: 5
         allocate(thing, source=i)                 ! count: 3
      else
         allocate(thing, source=1.5)               ! count: 2
      end if
      select type (thing)                          ! count: 5
      type is (integer)
         total = total + thing                     ! count: 3
      type is (real)
         total = total + int(thing)                ! count: 2
      end select
      deallocate(thing)                            ! count: 5
   end do
   print '(i0)', total                             ! count: 1
end program selections
