// Signals land on any instruction of a hot loop, and the handler runs the same code as the loop.
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { TICKS = 2000, TRIPS = 20000000 };
static volatile sig_atomic_t ticks;

static int next(int n)                          // calls: 20002000
{
    return n + 1;                               // count: 20002000
}

static int (*volatile step)(int) = next;

// Each tick asks for the next, so that their number does not depend on the program's speed.
static void start_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 40}, NULL);      // count: 2000
}

static void on_tick(int signal)                 // calls: 2000
{
    ticks = step(ticks);                        // count: 2000
    if (ticks < TICKS)
        start_timer();
}

int main(void)
{
    signal(SIGALRM, on_tick);
    start_timer();
    int total = 0;
    for (int i = 0; i < TRIPS; i++)             // count: 20000001
        total = step(total);                    // count: 20000000
    while (ticks < TICKS)
        continue;
    printf("%d %d\n", total, ticks);
    return total != TRIPS || ticks != TICKS;
}
