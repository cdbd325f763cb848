// Three children run the same statements as their parent, at the same time.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int work(void)
{
    int sum = 0;                                // count: 4, 3 in children
    for (int i = 0; i < 10; i++)                // count: 44, 33 in children
        sum += i;                               // count: 40, 30 in children
    return sum;
}

int main(void)
{
    for (int child = 0; child < 3; child++) {
        pid_t pid = fork();                     // count: 3
        if (pid == 0)                           // count: 6, 3 in children
            exit(work());                       // count: 3, 3 in children
    }
    int total = work(), status;                 // count: 1
    while (wait(&status) > 0)                   // count: 4
        total += WEXITSTATUS(status);           // count: 3
    printf("%d\n", total);
    return total != 4 * 45;
}
