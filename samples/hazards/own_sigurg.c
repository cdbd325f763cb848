// A sampler may use SIGURG. The program's own handler must see the program's signals and no others.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static volatile sig_atomic_t signals;
char ballast[1 << 24];

static void on_urgent(int signal)               // calls: 3
{
    signals++;                                  // count: 3
}

int main(void)
{
    signal(SIGURG, on_urgent);
    for (int round = 0; round < 3; round++) {   // count: 4
        raise(SIGURG);                          // count: 3
        // Long enough to be sampled several times.
        for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
            memset(ballast, round, sizeof ballast);
    }
    printf("%d\n", signals);                    // count: 1
    return signals != 3;
}
