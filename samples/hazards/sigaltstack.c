// A handler runs on a stack of its own.
#include <signal.h>
#include <stdio.h>

static char spare_stack[1 << 16];
static volatile sig_atomic_t on_spare_stack;

static int is_on_spare_stack(void)              // calls: 4
{
    stack_t now;
    sigaltstack(NULL, &now);                    // count: 4
    return now.ss_sp == spare_stack && now.ss_flags == SS_ONSTACK;      // count: 4
}

static void on_signal(int signal)               // calls: 3
{
    on_spare_stack += is_on_spare_stack();      // count: 3
}

int main(void)
{
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 3; i++)
        raise(SIGUSR1);                         // count: 3
    printf("%d %d\n", on_spare_stack, is_on_spare_stack());     // count: 1
    return on_spare_stack != 3;
}
