// Frames are left without returning, and setjmp returns more often than it is called.
#include <setjmp.h>
#include <stdio.h>

static jmp_buf recovery;
static int finished, recovered;

static void descend(int depth, int fail)        // calls: 18
{
    if (depth > 0)                              // count: 18
        descend(depth - 1, fail);               // count: 12
    else if (fail)                              // count: 6
        longjmp(recovery, 1);                   // count: 2
    finished++;                                 // count: 12
}

static void attempt(int fail)                   // calls: 6
{
    if (setjmp(recovery) == 0)                  // count: 6
        descend(2, fail);                       // count: 6
    else
        recovered++;                            // count: 2
}

int main(void)
{
    for (int i = 0; i < 6; i++)                 // count: 7
        attempt(i % 3 == 0);                    // count: 6
    printf("%d %d\n", finished, recovered);     // count: 1
    return finished != 12 || recovered != 2;
}
