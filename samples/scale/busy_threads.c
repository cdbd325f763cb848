// Eight threads hit the same statement at once. A shared counter would lose hits.
// flags: -pthread
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 8, HITS = 10000000 };
static pthread_barrier_t start;

static void *work(void *result)                 // calls: 8
{
    long sum = 0;
    pthread_barrier_wait(&start);
    for (int i = 0; i < HITS; i++)              // count: 80000008
        sum += i % 2;                           // count: 80000000
    *(long *)result = sum;                      // count: 8
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long results[THREADS], total = 0;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += results[i];
    }
    printf("%ld\n", total);
    return total != THREADS * HITS / 2;
}
