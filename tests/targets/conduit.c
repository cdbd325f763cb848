/* Shows what it was given. Its first argument says how it ends: an exit status, "crash", "abort" or "spin". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static volatile unsigned long long spins;

static void spin(void)
{
    for (;;)
        if (++spins == 3) { /* for ever */
            puts("spinning");
            fflush(stdout);
        }
}

static void copy_input(void)
{
    char buffer[1 << 16];
    size_t size;
    while ((size = fread(buffer, 1, sizeof buffer, stdin)) > 0)
        fwrite(buffer, 1, size, stdout);
}

int main(int argc, char **argv)
{
#ifdef _WIN32
    for (int descriptor = 0; descriptor < 3; descriptor++)
        _setmode(descriptor, _O_BINARY);
#endif
    for (int i = 2; i < argc; i++)
        printf("[%s]\n", argv[i]); /* once an argument */
    if (getenv("CONDUIT"))
        printf("{%s}\n", getenv("CONDUIT"));
    fflush(stdout);
    if (strcmp(argv[1], "spin") == 0)
        spin();
    copy_input();
    fflush(stdout);
    fputs("a complaint\n", stderr);
    if (strcmp(argv[1], "crash") == 0)
        *(volatile int *)8 = 1; /* the fault */
    if (strcmp(argv[1], "abort") == 0)
        abort();
    return atoi(argv[1]);
}
