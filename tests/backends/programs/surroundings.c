/* Prints what a program inherits. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv, char **environment) {
  char line[80];
  sigset_t mask;
  struct sigaction action;
  struct rlimit limit;
  while (*argv) printf("argument [%s]\n", *argv++);
  while (*environment) printf("variable [%s]\n", *environment++);
  for (int fd = 0; fd < 256; fd++)
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d %o\n", fd, fcntl(fd, F_GETFL));
  sigprocmask(SIG_BLOCK, NULL, &mask);
  for (int number = 1; number < NSIG; number++) {
    if (sigismember(&mask, number)) printf("blocked %d\n", number);
    if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN) printf("ignored %d\n", number);
  }
  for (int resource = 0; !getrlimit(resource, &limit); resource++) printf("limit %lu\n", limit.rlim_cur);
  printf("personality %x\n", personality(0xffffffff));
  printf("foreground %d\n", tcgetpgrp(0) == getpgrp());
  printf("input %s", fgets(line, sizeof line, stdin));
  fputs("error output\n", stderr);
}
