/* Starts a child in each way, and prints their exit statuses. Then executes itself. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int tick(int value) { return value; }

static void report(int status) {
  printf("%d ", WIFEXITED(status) ? tick(WEXITSTATUS(status)) : -WTERMSIG(status));
  fflush(stdout);
}

int main(int argc, char **argv) {
  int status;
  pid_t child;
  if (argc > 1) return tick(5);
  if (fork() == 0) _exit(tick(1));
  wait(&status), report(status);
  if (vfork() == 0) _exit(tick(2));
  wait(&status), report(status);
  report(system("exit 3"));
  posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", "exit 4", NULL}, NULL);
  wait(&status), report(status);
  execl(argv[0], argv[0], "again", NULL);
}
