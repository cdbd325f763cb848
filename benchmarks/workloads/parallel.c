// An OpenMP loop with a call and a branch in it. Usage: parallel ROUNDS
#include <stdio.h>
#include <stdlib.h>

static int collatz_steps(long n)
{
    int steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

int main(int argc, char **argv)
{
    long total = 0, limit = atol(argv[1]);
#pragma omp parallel for reduction(+ : total) schedule(dynamic, 1000)
    for (long n = 1; n <= limit; n++)
        total += collatz_steps(n);
    printf("%ld\n", total);
}
