// Statements with conditional parts, and statements that span several lines.
#include <stdio.h>

#define SWAP(a, b) do { int kept = a; a = b; b = kept; } while (0)

static int is_even(int n)                       // calls: 12
{
    return n % 2 == 0;                          // count: 12
}

static int is_triple(int n)                     // calls: 6
{
    return n % 3 == 0;                          // count: 6
}

static int weigh(int a, int b, int c)           // calls: 12
{
    return a + 2 * b + 3 * c;                   // count: 12
}

int main(void)
{
    int sixes = 0, ends = 0, sum = 0, low = 1, high = 2;    // count: 1
    for (int i = 0; i < 12; i++) {              // count: 13; loop: 1 entries, 12 trips
        if (is_even(i) && is_triple(i))         // count: 12; calls is_even: 12; calls is_triple: 6
            sixes++;                            // count: 2
        if (i < 2 ||                            // count: 12
            i * i > 70)                         // count: 10
            ends++;                             // count: 5
        sum += i > 3 ? i : -i;                  // count: 12
        sum += weigh(i,                         // count: 12; calls weigh: 12
                     sixes + 1,
                     ends * 2);
        sum = sum % 1000                        // count: 12
            + low * high
            - i;
        if (i % 4 == 0) sum++; else sum--;      // count: 12
        low++; high++;                          // count: 12
        SWAP(low, high);                        // count: 12
    }
    printf("%d %d %d\n",                        // count: 1
           sixes, ends, sum);
    return 0;
}
