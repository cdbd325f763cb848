if (i > 1) then                                    ! count: 4
   history = history + &                           ! count: 3
      total
end if
