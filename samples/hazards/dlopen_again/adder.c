#include <stdio.h>

int step(int value)                             // calls: 3
{
    for (int i = 1; i <= 4; i++)                // count: 15
        value += i;                             // count: 12
    return value;                               // count: 3
}

__attribute__((destructor)) static void finish(void)        // calls: 3
{
    puts("the adder is unloaded");              // count: 3
}
