// Time that is split in known ways. The first argument chooses how.
// flags: -lm
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static unsigned spin(long rounds)
{
    unsigned x = 1;
    for (long i = 0; i < rounds; i++)
        x = x * 1664525 + 1013904223;
    return x;
}

// The parts take turns, so that a change in the machine's speed falls on both alike.
static void two_loops(void)
{
    unsigned x = 1;
    for (long i = 0; i < 300000; i++) x = x * 1664525 + 1013904223;     // long loop
    for (long i = 0; i < 100000; i++) x = x * 1664525 + 1013904223;     // short loop
}

static void two_sites(void)
{
    spin(100000);                       // cheap site
    spin(400000);                       // dear site
}

static void library(void)
{
    volatile double sum = 0;
    for (int i = 0; i < 10000; i++)
        sum = pow(exp(i * 1e-3), 1.1);  // calls libm
}

static void kernel(void)
{
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 20; i++)
        read(zero, buffer, sizeof buffer);  // calls the kernel
    close(zero);
}

static void recurse(int depth)
{
    char frame[4096];
    memset(frame, depth, sizeof frame);
    if (depth)
        recurse(depth - 1);
    else
        spin(400000);
}

static void deep(void)
{
    recurse(100);                       // deeper than a sample sees
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "sleep") == 0) {
        spin(100);
        usleep(200000);                 // sleeps
        return 0;
    }
    do {
        if (strcmp(argv[1], "loops") == 0)
            two_loops();
        else if (strcmp(argv[1], "sites") == 0)
            two_sites();
        else if (strcmp(argv[1], "library") == 0)
            library();
        else if (strcmp(argv[1], "kernel") == 0)
            kernel();
        else
            deep();                     // outermost call
    } while (cpu_seconds() < atof(argv[2]));
}
