/* Once begun, the signal is pending again whenever its handler returns, until one instruction has executed.
   That is how a fast timer looks from a debugger. Exits with 0 if the last signal was not lost. */
#include <signal.h>

volatile int executed, handled_afterwards;

static void handler(int number) {
  if (executed) handled_afterwards++;
  else raise(number);
}

int main(void) {
  signal(SIGALRM, handler);
  __asm__(".globl instruction\ninstruction: movl $1, executed(%rip)");
  return handled_afterwards != 1;
}
