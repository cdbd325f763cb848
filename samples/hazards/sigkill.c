// The program dies of a signal that no handler and no debugger can delay.
// exit: SIGKILL
#include <signal.h>
#include <stdio.h>

static void check(int i)                        // calls: 4
{
    if (i == 3)                                 // count: 4
        raise(SIGKILL);                         // count: 1
    printf("%d is fine\n", i);                  // count: 3
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    int checked = 0;
    for (int i = 0; i < 10; i++) {              // count: 4
        check(i);                               // count: 4
        checked++;                              // count: 3
    }
    return checked;                             // count: 0
}
