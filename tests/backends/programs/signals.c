/* Takes every signal that can be handled, twice over, and prints those that did not come exactly twice.
   With an argument, dies of that signal instead. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static volatile int received[NSIG];
static sigjmp_buf recovery;

void tick(void) {}
void count(int number) { received[number]++; }
static void recover(int number) { siglongjmp(recovery, 1); }

int main(int argc, char **argv) {
  if (argc > 1) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(atoi(argv[1]));
    return 0;
  }
  for (int number = 1; number < NSIG; number++) {
    if (number == SIGSTKFLT) continue; /* GDB has no name for it, and drops it */
    if (signal(number, count) == SIG_ERR) continue;
    raise(number);
    raise(number);
    tick();
    if (received[number] != 2) printf("signal %d came %d times\n", number, received[number]);
  }
  __asm__("int3\nnop\n.globl own_trap\nown_trap: int3\n.globl after_trap\nafter_trap: nop");
  printf("traps %d\n", received[SIGTRAP]);
  signal(SIGSEGV, recover);
  if (!sigsetjmp(recovery, 1)) __asm__(".globl fault\nfault: movl $0, 0");
  puts("recovered");
}
