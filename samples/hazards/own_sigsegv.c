// A handler repairs each fault, and the statement that made it carries on. That is still one execution.
// Another jumps away, and the statement that comes to the same fault again is a new execution.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 4 };
static volatile sig_atomic_t faults;
static sigjmp_buf recovery;

static void on_fault(int signal, siginfo_t *info, void *context)    // calls: 4
{
    mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE);          // count: 4
    faults++;                                   // count: 4
}

static void on_trap(int signal)                 // calls: 3
{
    siglongjmp(recovery, 1);
}

static void trap_thrice(void)
{
    signal(SIGILL, on_trap);
    for (volatile int i = 0; i < 3; i++)
        if (!sigsetjmp(recovery, 1))
            __builtin_trap();                   // count: 3
}

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    volatile char *memory = mmap(NULL, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int total = 0;
    for (int i = 0; i < PAGES; i++) {           // count: 5
        memory[i * PAGE] = i;                   // count: 4
        total += memory[i * PAGE];              // count: 4
    }
    trap_thrice();
    printf("%d %d\n", total, faults);           // count: 1
    return total != 6 || faults != PAGES;
}
