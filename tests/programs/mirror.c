// Prints all that it can see of how it was started.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <unistd.h>

extern char **environ;

int main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        printf("argument [%s]\n", argv[i]);
    for (char **entry = environ; *entry; entry++)
        printf("environment [%s]\n", *entry);
    for (int descriptor = 0; descriptor < 64; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d, terminal %d\n", descriptor, isatty(descriptor));
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("signal %d: %ld %d\n", number, (long)action.sa_handler, sigismember(&blocked, number));
    }
    printf("personality %d, in the foreground %d\n", personality(0xffffffff), tcgetpgrp(0) == getpgrp());
    char line[100];
    if (fgets(line, sizeof line, stdin))
        printf("input [%s]\n", line);
    fputs("to stderr\n", stderr);
    return 42;
}
