// Echoes each line of input with the number of signals so far, and ends with that number at "quit".
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void on_signal(int number)
{
    signals++;
    write(1, "signal\n", 7);
}

int main(void)
{
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %d\n", getpid());
    char line[100];
    while (fgets(line, sizeof line, stdin) && strcmp(line, "quit\n") != 0)
        printf("%d signals, %s", signals, line);    // echoes
    return signals;
}
