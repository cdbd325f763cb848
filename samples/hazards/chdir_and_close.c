// As a service does, the program changes directory and closes every descriptor. Then it starts a thread.
// flags: -pthread
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void *work(void *sum)                    // calls: 2
{
    for (int i = 0; i < 10; i++)                // count: 22
        *(int *)sum += i;                       // count: 20
    return NULL;
}

int main(void)
{
    printf("the first free descriptor is %d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    mkdir("elsewhere", 0700);
    if (chdir("elsewhere") != 0)                // count: 1
        return 2;                               // count: 0
    closefrom(0);                               // count: 1

    int sum = 0;
    pthread_t thread;
    work(&sum);                                 // count: 1
    pthread_create(&thread, NULL, work, &sum);
    pthread_join(thread, NULL);
    return sum != 90 || open("/dev/null", O_RDONLY) != 0;       // count: 1
}
