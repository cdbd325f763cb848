/* Threads come and go, then it idles in other code until the file named by its argument exists. */
#include <pthread.h>
#include <unistd.h>

static void step(void)
{
}

static void *work(void *unused)
{
    for (int i = 0; i < 5; i++)
        step();
    return unused;
}

static void idle(void)
{
    usleep(2000);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
    }
    work(0);
    while (access(argv[1], F_OK) != 0)
        idle();
}
