// The exit status is the first process's, not that of the last command that it ran.
// exit: 2
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

int main(void)
{
    int total = 0;
    for (int i = 0; i < 3; i++) {               // count: 4
        int status = system("echo child; exit 7");      // count: 3
        total += WEXITSTATUS(status);           // count: 3
    }
    printf("%d\n", total);                      // count: 1
    return total == 21 ? 2 : 1;
}
