// Direct and mutual recursion, and a function with several returns.
#include <stdio.h>

// fibonacci(7) has 21 leaves and 20 inner calls.
static int fibonacci(int n)                     // calls: 41
{
    if (n < 2)                                  // count: 41
        return n;                               // count: 21
    return fibonacci(n - 1) + fibonacci(n - 2); // count: 20; calls fibonacci: 40
}

static int is_odd(int n);

static int is_even(int n)                       // calls: 5
{
    if (n == 0)                                 // count: 5
        return 1;                               // count: 0
    return is_odd(n - 1);                       // count: 5; calls is_odd: 5
}

static int is_odd(int n)                        // calls: 5
{
    if (n == 0)                                 // count: 5
        return 0;                               // count: 1
    return is_even(n - 1);                      // count: 4; calls is_even: 4
}

static int sign(int n)                          // calls: 6
{
    if (n < 0)                                  // count: 6
        return -1;                              // count: 2
    if (n == 0)                                 // count: 4
        return 0;                               // count: 1
    return 1;                                   // count: 3
}

int main(void)                                  // calls: 1
{
    printf("%d\n", fibonacci(7));               // count: 1; calls fibonacci: 1
    printf("%d\n", is_even(9));                 // count: 1; calls is_even: 1
    for (int n = -2; n <= 3; n++)               // count: 7; loop: 1 entries, 6 trips
        printf("%d\n", sign(n));                // count: 6; calls sign: 6
    return 0;
}
