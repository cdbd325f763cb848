static int squares[8];

__attribute__((constructor)) static void prepare(void)      // calls: 1
{
    for (int n = 0; n < 8; n++)                 // count: 9
        squares[n] = n * n;                     // count: 8
}

int square(int n)                               // calls: 8
{
    return squares[n];                          // count: 8
}
