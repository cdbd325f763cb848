// Shows what it was given. Its first argument says how it ends: with that status, or "crash", or "spin".
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile unsigned spins;

int main(int argc, char **argv)
{
    char buffer[4096];
    size_t size;
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
    for (int i = 2; i < argc; i++)
        printf("[%s]\n", argv[i]);
    for (char **entry = _environ; *entry; entry++)
        if (strncmp(*entry, "ECHO=", 5) == 0 || strncmp(*entry, "LINES=", 6) == 0)
            puts(*entry);
    fflush(stdout);
    while (strcmp(argv[1], "spin") == 0)
        spins++;
    while ((size = fread(buffer, 1, sizeof buffer, stdin)) > 0)
        fwrite(buffer, 1, size, stdout);
    fflush(stdout);
    fputs("a complaint\n", stderr);
    fflush(stderr);
    if (strcmp(argv[1], "crash") == 0)
        *(volatile int *)8 = 1;                 // ≥ 1 µs, café
    return strtoul(argv[1], NULL, 0);
}
