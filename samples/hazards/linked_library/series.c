static int start = -1;

// This runs before the program's own entry point.
__attribute__((constructor)) static void prepare(void)      // calls: 1
{
    start = 0;                                  // count: 1
}

int sum_of(int (*term)(int), int terms)         // calls: 2
{
    int sum = start;                            // count: 2
    for (int n = 1; n <= terms; n++)            // count: 17
        sum += term(n);                         // count: 15; calls square: 15
    return sum;                                 // count: 2
}
