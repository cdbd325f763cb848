// Ten thousand threads, four alive at a time. The C library gives new threads the memory of ended ones.
// flags: -pthread
#include <pthread.h>
#include <stdio.h>

enum { BATCHES = 2500, ALIVE = 4 };

static void *work(void *sum)                    // calls: 10000
{
    for (int i = 0; i < 100; i++)               // count: 1010000
        *(long *)sum += i;                      // count: 1000000
    return NULL;                                // count: 10000
}

int main(void)
{
    long sums[ALIVE] = {0};
    for (int batch = 0; batch < BATCHES; batch++) {     // count: 2501
        pthread_t threads[ALIVE];
        for (int i = 0; i < ALIVE; i++)
            pthread_create(&threads[i], NULL, work, &sums[i]);      // count: 10000
        for (int i = 0; i < ALIVE; i++)
            pthread_join(threads[i], NULL);
    }
    long total = sums[0] + sums[1] + sums[2] + sums[3];
    printf("%ld\n", total);
    return total != 4950L * BATCHES * ALIVE;
}
