// Calls into a shared library, which calls back.
// flags: -lseries
#include <stdio.h>

int sum_of(int (*term)(int), int terms);

static int square(int n)                        // calls: 15
{
    return n * n;                               // count: 15
}

int main(void)
{
    int total = sum_of(square, 5) + sum_of(square, 10);     // count: 1; calls sum_of: 2
    printf("%d\n", total);
    return total != 55 + 385;
}
