/* Keeps calling a function, and does what a test writes to the FIFO "orders". */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static long ticks;

static void tick(void)
{
    ticks += 1; /* [2J stays text */
}

static void ask(void)
{
    char name[64];
    struct winsize size;
    if (scanf("%63s", name) == 1 && ioctl(1, TIOCGWINSZ, &size) == 0)
        printf("hello %s on %dx%d\n", name, size.ws_col, size.ws_row);
}

static void chatter(void)
{
    for (int line = 0; line < 3000; line++)
        fprintf(line % 2 ? stderr : stdout, "line %d\n", line);
    printf("name: ");
    fflush(stdout);
}

int main(void)
{
    int orders = open("orders", O_RDONLY | O_NONBLOCK);
    printf("started %d, terminals %d%d%d\n", getpid(), isatty(0), isatty(1), isatty(2));
    for (char order = 0; order != 'e'; usleep(1000)) {
        tick();
        if (read(orders, &order, 1) != 1)
            continue;
        if (order == 'a')
            ask();
        if (order == 'c')
            chatter();
        if (order == 'f')
            *(volatile int *)0 = 1;
    }
    printf("%ld ticks\n", ticks);
    return 7;
}
