// The C library starts the child on a stack of its own in the parent's memory.
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

extern char **environ;

int main(void)
{
    char *command[] = {"sh", "-c", "echo child; exit 7", NULL};
    int total = 0, status;
    for (int i = 0; i < 3; i++) {               // count: 4
        pid_t pid;
        posix_spawnp(&pid, "sh", NULL, NULL, command, environ);     // count: 3
        waitpid(pid, &status, 0);               // count: 3
        total += WEXITSTATUS(status);           // count: 3
    }
    printf("%d\n", total);                      // count: 1
    return total != 21;
}
