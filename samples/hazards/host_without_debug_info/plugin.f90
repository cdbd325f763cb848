integer(c_int) function triangle(n) bind(c)        ! calls: 2
   use iso_c_binding, only: c_int
   implicit none
   integer(c_int), value :: n
   integer :: i
   triangle = 0                                    ! count: 2
   do i = 1, n                                     ! count: 16
      triangle = triangle + i                      ! count: 14
   end do
end function triangle
