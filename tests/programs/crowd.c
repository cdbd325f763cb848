// Has as many threads alive at once as its argument says.
// flags: -pthread
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t everyone;

static void *wait_for_all(void *unused)
{
    pthread_barrier_wait(&everyone);    // once a thread
    return NULL;
}

int main(int argc, char **argv)
{
    int count = atoi(argv[1]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&everyone, NULL, count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, wait_for_all, NULL))
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("all met");
}
