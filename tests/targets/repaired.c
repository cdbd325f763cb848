// Optimised, the first instruction of `peek` faults. A handler repairs that, and it is executed again.
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum { PAGE = 4096 };
static char *page;

static void on_fault(int signal)                        // calls: 2
{
    mprotect(page, PAGE, PROT_READ);
}

__attribute__((noipa)) int peek(volatile char *place)   // calls: 2
{
    return *place;                                      // count: 2
}

int main(void)
{
    signal(SIGSEGV, on_fault);
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    peek(page);
    mprotect(page, PAGE, PROT_NONE);
    return peek(page);
}
