// The child runs in its parent's memory, on its parent's stack, until it calls exec.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    int status;
    pid_t pid = vfork();                        // count: 1
    if (pid == 0) {                             // count: 2, 1 in children
        execl("/bin/sh", "sh", "-c", "echo child; exit 7", NULL);   // count: 1, 1 in children
        _exit(127);                             // count: 0
    }
    waitpid(pid, &status, 0);                   // count: 1
    printf("status %d\n", WEXITSTATUS(status)); // count: 1
    return WEXITSTATUS(status) != 7;
}
