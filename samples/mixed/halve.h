// Each file that includes this has a copy of its own.
static int halve(int n)                         // calls: 7
{
    if (n % 2)                                  // count: 7
        n++;                                    // count: 3
    return n / 2;                               // count: 7
}
