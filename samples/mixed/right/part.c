#include "../halve.h"

int square(int n);

int right(int n)                                // calls: 1
{
    int sum = 0;                                // count: 1
    for (int i = 0; i < n; i++)                 // count: 4; loop: 1 entries, 3 trips
        sum += halve(square(i));                // count: 3; calls square: 3
    return sum;                                 // count: 1
}

int unused(int n)
{
    return n + 1;
}
