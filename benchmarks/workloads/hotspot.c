/* Phases of work, of which the last has the hottest statement. That one is not the one executed most often. */
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 4096 };
static unsigned table[SIZE];

static void fill(unsigned seed)
{
    for (int i = 0; i < SIZE; i++) {
        seed = seed * 1664525 + 1013904223;
        table[i] = seed >> 8;
    }
}

static unsigned count_ascents(void)
{
    unsigned ascents = 0;
    for (int i = 1; i < SIZE; i++)
        if (table[i] > table[i - 1])
            ascents++;
    return ascents;
}

#define STEP(x) (((x) * 40503 + 977) % modulus)
#define FOUR_STEPS(x) STEP(STEP(STEP(STEP(x))))

static unsigned scramble(unsigned value, unsigned modulus)
{
    for (int i = 0; i < SIZE / 2; i++) {
        value += table[i];
        value = FOUR_STEPS(FOUR_STEPS(FOUR_STEPS(value))); /* hottest */
    }
    return value;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    unsigned result = 0;
    for (int round = 0; round < rounds; round++) {
        fill(round);
        result += count_ascents();
    }
    for (int round = 0; round < rounds; round++)
        result = scramble(result, 65521);
    printf("%u\n", result);
    return 0;
}
