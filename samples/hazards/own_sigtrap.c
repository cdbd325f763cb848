// The program handles the signal that debuggers take for their own.
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t traps;

static void on_trap(int signal)                 // calls: 6
{
    traps++;                                    // count: 6
}

int main(void)
{
    int rounds = 0;
    signal(SIGTRAP, on_trap);
    for (int i = 0; i < 3; i++) {               // count: 4
        raise(SIGTRAP);                         // count: 3
        __asm__ volatile("int3");               // count: 3
        rounds++;                               // count: 3
    }
    printf("%d %d\n", rounds, traps);           // count: 1
    return traps != 6;
}
