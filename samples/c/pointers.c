// Calls through pointers: from a table, through an argument, and back from the C library.
#include <stdio.h>
#include <stdlib.h>

static int twice(int n)                         // calls: 4
{
    return 2 * n;                               // count: 4
}

static int next(int n)                          // calls: 8
{
    return n + 1;                               // count: 8
}

static int negate(int n)                        // calls: 3
{
    return -n;                                  // count: 3
}

int (*steps[])(int) = {twice, next, negate};

static int repeat(int (*step)(int), int times, int n)   // calls: 1
{
    while (times-- > 0)                         // count: 6; loop: 1 entries, 5 trips
        n = step(n);                            // count: 5; calls next: 5
    return n;                                   // count: 1
}

// glibc sorts by merging, and eight values in falling order take 4 + 4 + 4 comparisons.
static int ascending(const void *a, const void *b)      // calls: 12
{
    return *(const int *)a - *(const int *)b;   // count: 12
}

static void say_goodbye(void)                   // calls: 1
{
    puts("goodbye");                            // count: 1
}

int main(void)
{
    atexit(say_goodbye);                        // count: 1
    int n = 1;
    for (int i = 0; i < 10; i++)                // count: 11; loop: 1 entries, 10 trips
        n = steps[i % 3](n);                    // count: 10; calls twice: 4; calls next: 3; calls negate: 3
    n = repeat(next, 5, n);                     // count: 1; calls repeat: 1

    int values[] = {8, 7, 6, 5, 4, 3, 2, 1};
    qsort(values, 8, sizeof *values, ascending);        // count: 1
    printf("%d %d\n", n, values[0]);            // count: 1
    return 0;
}
