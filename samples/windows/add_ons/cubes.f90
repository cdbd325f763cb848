integer function work(terms) bind(c)            ! calls: 1
   integer, value :: terms
   integer :: n
   work = 0                                     ! count: 1
   do n = 1, terms                              ! count: 3; loop: 1 entries, 2 trips
      work = work + n**3                        ! count: 2
   end do
end function
