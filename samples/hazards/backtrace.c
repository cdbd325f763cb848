// The program walks its own stack and must find its own functions there, at the usual offsets.
// flags: -rdynamic -fno-inline -fno-optimize-sibling-calls
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

int show_stack(void)                            // calls: 1
{
    void *frames[32];
    int depth = backtrace(frames, 32);          // count: 1
    for (int i = 0; i < 4; i++) {
        Dl_info symbol;
        if (!dladdr(frames[i], &symbol) || !symbol.dli_sname)       // count: 4
            return -1;                          // count: 0
        printf("%s+%td\n", symbol.dli_sname, (char *)frames[i] - (char *)symbol.dli_saddr);
    }
    return depth;
}

int (*volatile show)(void) = show_stack;

int inner(void)
{
    return show();                              // count: 1
}

int outer(void)
{
    return inner();                             // count: 1
}

int main(void)
{
    int depth = outer();
    printf("%d frames\n", depth);               // count: 1
    return depth < 4;
}
