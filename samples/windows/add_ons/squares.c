static int start = -1;

// This runs before LoadLibrary returns.
__attribute__((constructor)) static void prepare(void)      // calls: 2
{
    start = 0;                                  // count: 2
}

int work(int terms)                             // calls: 2
{
    int sum = start;                            // count: 2
    for (int n = 1; n <= terms; n++)            // count: 7; loop: 2 entries, 5 trips
        sum += n * n;                           // count: 5
    return sum;                                 // count: 2
}
