/* Has a routine that loops as many times as its first argument says, and one that runs three times. */
#include <stdlib.h>

static volatile int total;

static void busy(int rounds)
{
    while (rounds-- > 0)
        total += rounds & 1; /* often */
}

static void rare(void)
{
    total -= 1; /* seldom */
}

int main(int argc, char **argv)
{
    busy(atoi(argv[1]));
    for (int i = 0; i < 3; i++)
        rare();
    for (int i = argc > 2 ? atoi(argv[2]) : 0; i > 0; i--)
        total += strtod("1.2345678901234567890e-200", NULL) > 1; /* in a library */
    volatile int left = 20;
    while (left--); /* one block */
    if (argc > 3)
        total = 0; /* never */
    return 0;
}
