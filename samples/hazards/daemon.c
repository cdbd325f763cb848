// A grandchild in a session of its own reports that it is ready, and then outlives the first process.
// exit: 5
#include <stdio.h>
#include <unistd.h>

static void serve(int ready, int first_process)
{
    int sum = 0;
    for (int i = 0; i < 10; i++)                // count: 11, 11 in children
        sum += i;                               // count: 10, 10 in children
    write(ready, &sum, sizeof sum);
    // The end of this pipe is the end of the first process. What follows need not be in the profile.
    read(first_process, &sum, sizeof sum);
    printf("the daemon lives on with %d\n", sum);
}

int main(void)
{
    int ready[2], alive[2], sum = 0;
    pipe(ready);
    pipe(alive);
    pid_t pid = fork();                         // count: 1
    if (pid == 0) {                             // count: 2, 1 in children
        close(alive[1]);
        daemon(1, 1);                           // count: 1, 1 in children
        serve(ready[1], alive[0]);              // count: 1, 1 in children
        return 0;
    }
    close(ready[1]);
    read(ready[0], &sum, sizeof sum);           // count: 1
    return sum == 45 ? 5 : 1;                   // count: 1
}
