// A switch that becomes a jump table, goto, computed goto, and code that never runs.
// exit: 3
#include <stdio.h>

int apply(int code, int value)                  // calls: 14
{
    switch (code) {                             // count: 14; branches: 2 2 2 4 2 0 2
    case 0:
        value += 3;                             // count: 2
        break;                                  // count: 2
    case 1:
        value *= 2;                             // count: 2
        /* fall through */
    case 2:
        value -= 1;                             // count: 4
        break;                                  // count: 4
    case 3:
    case 4:
        value ^= 5;                             // count: 4
        break;
    case 5:
        return value / 2;                       // count: 2
    case 8:
        value = 0;                              // count: 0
        break;                                  // count: 0
    default:
        value++;                                // count: 2
    }
    return value;                               // count: 12
}

// From 6 the sequence is 3, 10, 5, 16, 8, 4, 2, 1.
int collatz_steps(int n)                        // calls: 1
{
    int steps = 0;                              // count: 1
again:
    if (n == 1)                                 // count: 9; branches: 1 8
        goto done;                              // count: 1
    if (n % 2)                                  // count: 8; branches: 2 6
        n = 3 * n + 1;                          // count: 2
    else
        n /= 2;                                 // count: 6
    steps++;                                    // count: 8
    goto again;                                 // count: 8
done:
    return steps;                               // count: 1
}

int interpret(const char *code)                 // calls: 1
{
    static const void *const operations[] = {&&stop, &&increment, &&twice};
    int value = 0;                              // count: 1
    goto *operations[*code++ - '0'];            // count: 1
increment:
    value++;                                    // count: 3
    // gcc makes one jump of all three, and puts it here.
    goto *operations[*code++ - '0'];            // branches: 2 1 3
twice:
    value *= 2;                                 // count: 2
    goto *operations[*code++ - '0'];
stop:
    return value;                               // count: 1
}

void complain(int value)                        // calls: 0
{
    printf("negative: %d\n", value);            // count: 0
}

int main(void)
{
    int value = 1;
    for (int i = 0; i < 14; i++)                // count: 15; loop: 1 entries, 14 trips
        value = apply(i % 7, value);            // count: 14; calls apply: 14
    if (value < 0)                              // count: 1; branches: 0 1
        complain(value);                        // count: 0
    printf("%d %d\n", value, collatz_steps(6)); // count: 1; calls collatz_steps: 1
    printf("%d\n", interpret("112120"));        // count: 1; calls interpret: 1
    return 3;                                   // count: 1
}
