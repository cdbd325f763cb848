// Loops of one block when optimised, whose loads fault on every trip in turn. See test_odd_ends.py.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, MOST_TRIPS = 11 };
static sigjmp_buf way_out;
static volatile char *memory;
static volatile int repairs, total;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    if (!repairs)
        siglongjmp(way_out, 1);
    mprotect(info->si_addr, PAGE, PROT_READ);
}

__attribute__((noinline)) static void walk(volatile char *page, volatile char *end)
{
    do {
        total += 1;  // before
        (void)*page; // faults
        total ^= 2;  // after
    } while ((page += PAGE) != end);
}

int main(int argc, char **argv)
{
    repairs = atoi(argv[1]);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    memory = mmap(NULL, MOST_TRIPS * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int trips = 1; trips <= MOST_TRIPS; trips++) {
        mprotect((char *)memory, MOST_TRIPS * PAGE, PROT_READ);
        mprotect((char *)memory + (trips - 1) * PAGE, PAGE, PROT_NONE);
        if (!sigsetjmp(way_out, 1))
            walk(memory, memory + trips * PAGE);
    }
}
