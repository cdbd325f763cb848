// A fault in the middle of straight-line code: the statements after it ran once less.
// exit: SIGSEGV
#include <stdio.h>

static int before, after, value = 2;
int *volatile pointers[] = {&value, &value, &value, NULL};

static void step(int i)                         // calls: 4
{
    before++;                                   // count: 4
    after += *pointers[i];                      // count: 4; fault
    after++;                                    // count: 3
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 0; i < 10; i++) {              // count: 4
        step(i);                                // count: 4
        printf("%d %d\n", before, after);       // count: 3
    }
    return 0;                                   // count: 0
}
