// Four threads run the same statements at the same time.
// flags: -pthread
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 4 };
static pthread_barrier_t start;

static void *work(void *result)                 // calls: 4
{
    pthread_barrier_wait(&start);               // count: 4
    for (int i = 0; i < 25; i++)                // count: 104
        *(long *)result += i;                   // count: 100
    return NULL;                                // count: 4
}

int main(void)
{
    pthread_t threads[THREADS];
    long results[THREADS] = {0}, total = 0;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);   // count: 4
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += results[i];                    // count: 4
    }
    printf("%ld\n", total);                     // count: 1
    return total != THREADS * 300;
}
