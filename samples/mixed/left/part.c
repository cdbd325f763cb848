#include "../halve.h"

int left(int n)                                 // calls: 4
{
    int result = halve(n);                      // count: 4; calls halve: 4
#line 2 "rules.txt"
    if (n > 3)
        result *= 10;
#line 10 "left/part.c"
    return result;                              // count: 4
}
