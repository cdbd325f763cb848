! Code that the compiler adds after a construct is not that of the construct's last statement.
module cleanup_cases
   implicit none
   type :: box
      integer, allocatable :: items(:)
   end type box
contains
   subroutine local_allocatable(n, total)          ! calls: 5
      integer, intent(in) :: n
      integer, intent(inout) :: total
      integer, allocatable :: work(:)
      allocate(work(n))                            ! count: 5
      work = n                                     ! count: 5
      if (n < 3) return                            ! count: 5
      total = total + sum(work)                    ! count: 3
   end subroutine local_allocatable

   subroutine automatic_array(n, total)            ! calls: 5
      integer, intent(in) :: n
      integer, intent(inout) :: total
      integer :: work(n)
      character(n) :: text
      work = n                                     ! count: 5
      text = 'x'                                   ! count: 5
      if (n > 4) then                              ! count: 5
         return                                    ! count: 1
      end if
      if (n > 3) then                              ! count: 4
         total = total + sum(work) + len(text)     ! count: 1
      end if
   end subroutine automatic_array

   function component(n) result(total)             ! calls: 5
      integer, intent(in) :: n
      integer :: total, i
      type(box) :: kept
      kept%items = [1, 2, 3]                       ! count: 5
      total = 0                                    ! count: 5
      do i = 1, 3                                  ! count: 14
         if (i == n) return                        ! count: 12
         total = total + kept%items(i)             ! count: 9
      end do
   end function component

   function grown(n) result(items)                 ! calls: 5
      integer, intent(in) :: n
      integer, allocatable :: items(:)
      items = [n]                                  ! count: 5
      if (n /= 2) return                           ! count: 5
      items = [items, n]                           ! count: 1
   end function grown

   subroutine section(items, total)                ! calls: 5
      integer, intent(in) :: items(2)
      integer, intent(inout) :: total
      if (total < 0) then                          ! count: 5
         total = items(1)                          ! count: 0
      end if
   end subroutine section

   subroutine blocks(n, total)                     ! calls: 5
      integer, intent(in) :: n
      integer, intent(inout) :: total
      early: block
         integer, allocatable :: work(:)
         work = [n, n]                             ! count: 5
         if (n < 4) exit early                     ! count: 5
         total = total + sum(work)                 ! count: 2
      end block early
      block
         integer :: work(n)
         work = 1                                  ! count: 5
         if (n == 1) then                          ! count: 5
            total = total + sum(work)              ! count: 1
         end if
      end block
      associate (twice => [n, n] * total)
         if (n == 2) then                          ! count: 5
            total = total + twice(1)               ! count: 1
         end if
      end associate
   end subroutine blocks
end module cleanup_cases

program cleanup
   use cleanup_cases
   implicit none
   integer :: n, total, grid(2, 2)

   total = 0                                       ! count: 1
   grid = 1                                        ! count: 1
   do n = 1, 5                                     ! count: 6; loop: 1 entries, 5 trips
      call local_allocatable(n, total)             ! count: 5
      call automatic_array(n, total)               ! count: 5
      total = total + component(n)                 ! count: 5
      total = total + sum(grown(n))                ! count: 5
      call section(grid(1, :), total)              ! count: 5
      call blocks(n, total)                        ! count: 5
   end do
   print '(i0)', total                             ! count: 1
end program cleanup
