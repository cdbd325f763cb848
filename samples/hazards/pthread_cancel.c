// Cancellation unwinds a thread through profiled frames and runs its clean-up.
// flags: -pthread -fexceptions
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t waiting;

static void clean_up(void *what)                // calls: 1
{
    printf("released %s\n", (char *)what);      // count: 1
}

static void wait_for_ever(void)                 // calls: 1
{
    sem_post(&waiting);                         // count: 1
    pause();                                    // count: 1
    puts("woken");                              // count: 0
}

static void *work(void *unused)
{
    pthread_cleanup_push(clean_up, "the buffer");
    wait_for_ever();                            // count: 1
    puts("finished");                           // count: 0
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    pthread_t thread;
    void *result;
    sem_init(&waiting, 0, 0);
    pthread_create(&thread, NULL, work, NULL);
    sem_wait(&waiting);
    pthread_cancel(thread);                     // count: 1
    pthread_join(thread, &result);
    return result != PTHREAD_CANCELED;          // count: 1
}
