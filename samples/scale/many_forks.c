// A thousand children, four alive at a time.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCHES = 250, ALIVE = 4 };

static int work(void)                           // calls: 1000
{
    int odd = 0;
    for (int i = 0; i < 10000; i++)             // count: 10001000
        odd += i % 2;                           // count: 10000000
    return odd / 1000;                          // count: 1000
}

int main(void)
{
    int total = 0, status;
    for (int batch = 0; batch < BATCHES; batch++) {     // count: 251
        for (int i = 0; i < ALIVE; i++) {
            pid_t pid = fork();                 // count: 1000
            if (pid == 0)                       // count: 2000
                _exit(work());                  // count: 1000
        }
        while (wait(&status) > 0)
            total += WEXITSTATUS(status);       // count: 1000
    }
    printf("%d\n", total);
    return total != 5 * BATCHES * ALIVE;
}
