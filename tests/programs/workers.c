// Four threads compute until a line of input ends them, and check each result against their first.
// flags: -pthread
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static volatile int finished, wrong;

static unsigned odd(unsigned x) { return x * 3 + 1; }
static unsigned even(unsigned x) { return x / 2 + 7; }

static unsigned mix(int rounds)
{
    unsigned (*const steps[])(unsigned) = {even, odd};
    unsigned x = 27;
    for (int i = 0; i < rounds; i++) {
        switch (x % 7) {
        case 0: x += 3; break;
        case 1: x ^= 0x55; break;
        case 2: x = odd(x); break;
        case 3: x *= 5; break;
        case 4: x -= 9; break;
        default: x = steps[x & 1](x);
        }
        x += i;                             // each round
    }
    return x;
}

static void on_alarm(int number)
{
    mix(2000);
}

static void *work(void *unused)
{
    unsigned first = mix(100);
    while (!finished)                       // runs from before any attach
        wrong |= mix(100) != first;
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    signal(SIGPROF, on_alarm);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    printf("ready %d\n", getpid());
    fflush(stdout);
    getchar();
    finished = 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    puts(wrong ? "wrong" : "right");
    return wrong;
}
