// A timer interrupts a loop, and its handler runs the same function as the loop.
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { TICKS = 20 };
static volatile sig_atomic_t ticks;

static int next(int n)                          // calls: 120
{
    return n + 1;                               // count: 120
}

// Each tick asks for the next, so that their number does not depend on the program's speed.
static void start_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);    // count: 20
}

static void on_tick(int signal)                 // calls: 20
{
    ticks = next(ticks);                        // count: 20
    if (ticks < TICKS)                          // count: 20
        start_timer();                          // count: 19
}

int main(void)
{
    signal(SIGALRM, on_tick);
    start_timer();
    int total = 0;
    for (int i = 0; i < 100; i++)               // count: 101
        total = next(total);                    // count: 100

    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, &before);
    while (ticks < TICKS)
        sigsuspend(&before);
    printf("%d %d\n", total, ticks);            // count: 1
    return total != 100 || ticks != TICKS;
}
