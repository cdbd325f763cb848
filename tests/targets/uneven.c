/* Has a routine that loops as many times as its argument says, and one that runs three times. */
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
    if (argc > 2)
        total = 0; /* never */
    return 0;
}
