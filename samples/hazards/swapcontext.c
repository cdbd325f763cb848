// A coroutine on a stack of its own takes turns with main.
#include <stdio.h>
#include <ucontext.h>

static ucontext_t consumer, producer;
static char producer_stack[1 << 16];
static int latest;

static void yield(int value)                    // calls: 5
{
    latest = value;                             // count: 5
    swapcontext(&producer, &consumer);          // count: 5
}

static void produce(void)                       // calls: 1
{
    for (int n = 1; n <= 5; n++)                // count: 6
        yield(n * n);                           // count: 5
    latest = 0;                                 // count: 1
}

int main(void)
{
    getcontext(&producer);
    producer.uc_stack = (stack_t){.ss_sp = producer_stack, .ss_size = sizeof producer_stack};
    producer.uc_link = &consumer;
    makecontext(&producer, produce, 0);
    int total = 0;
    do {
        swapcontext(&consumer, &producer);      // count: 6
        total += latest;                        // count: 6
    } while (latest != 0);
    printf("%d\n", total);                      // count: 1
    return total != 55;
}
