! Fortran that calls C, with a preprocessor, an INCLUDE file, a header and two files of one name.
#define STEPS 4
program mixed
   use iso_c_binding, only: c_int
   implicit none
   interface
      integer(c_int) function left(n) bind(c)
         import
         integer(c_int), value :: n
      end function left
      integer(c_int) function right(n) bind(c)
         import
         integer(c_int), value :: n
      end function right
   end interface
   integer :: i, total, history(STEPS)

   history = 0                                     ! count: 1
   do i = 1, STEPS                                 ! count: 5; loop: 1 entries, 4 trips
      total = left(i) &                            ! count: 4; calls left: 4
#ifdef NEVER_DEFINED
         - 1000 &
#endif
         + 1
      include 'step.inc'
   end do
   print '(5i6)', history, right(3)                ! count: 1; calls right: 1
end program mixed

integer(c_int) function square(n) bind(c)          ! calls: 3
   use iso_c_binding, only: c_int
   integer(c_int), value :: n
   square = n * n                                  ! count: 3
end function square
