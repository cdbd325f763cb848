// Step N calls `relax` with N cells.
#include <stdio.h>

static int relax(int cells)
{
    int sum = 0;                                // once a call
    for (int cell = 0; cell < cells; cell++)    // inner header
        sum += cell;                            // once a cell
    return sum;
}

int main(void)
{
    long total = 0;                             // before
    for (int step = 1; step <= 120; step++) {   // outer header
        total += relax(step);                   // once a step
    }
    // a line with no code
    printf("%ld\n", total);                     // after
}
