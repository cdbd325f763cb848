// A fork that the C library knows nothing of, so no atfork handler runs.
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    int sum = 0, status;
    long pid = syscall(SYS_fork);               // count: 1
    for (int i = 0; i < 10; i++)                // count: 22, 11 in children
        sum += i;                               // count: 20, 10 in children
    if (pid == 0)                               // count: 2, 1 in children
        _exit(sum);                             // count: 1, 1 in children
    waitpid(pid, &status, 0);                   // count: 1
    printf("%d %d\n", sum, WEXITSTATUS(status));
    return WEXITSTATUS(status) != sum;
}
