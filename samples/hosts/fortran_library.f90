! A library for Python's ctypes with one function: `triangle(n)` adds up 1 to n.
function triangle(n) bind(c)
   use iso_c_binding, only: c_int
   implicit none
   integer(c_int), value :: n
   integer(c_int) :: triangle, i

   triangle = 0                                 ! count: 3
   do i = 1, n                                  ! count: 303
      triangle = triangle + i                   ! count: 300
   end do
end function
