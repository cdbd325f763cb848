// The program uses the profiling timer itself, and must get exactly the signals that it asked for.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;
char ballast[1 << 24];

static void on_tick(int signal)                 // calls: 5
{
    ticks++;                                    // count: 5
}

int main(void)
{
    signal(SIGPROF, on_tick);
    for (int round = 0; round < 5; round++) {   // count: 6
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);    // count: 5
        while (ticks == round)
            memset(ballast, round, sizeof ballast);
    }
    printf("%d\n", ticks);                      // count: 1
    return ticks != 5;
}
