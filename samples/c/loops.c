// Every kind of C loop, left in every way.
#include <stdio.h>

static int triangle(int n)                      // calls: 3
{
    int sum = 0;                                // count: 3
    for (int i = 0; i < n; i++)                 // count: 13; loop: 3 entries, 10 trips
        for (int j = 0; j <= i; j++)            // count: 41; loop: 10 entries, 31 trips
            sum += j;                           // count: 31
    return sum;                                 // count: 3
}

static int first_square_above(int limit)        // calls: 1
{
    int i;
    for (i = 0; i < 100; i++) {                 // count: 9; loop: 1 entries, 9 trips
        if (i * i > limit)                      // count: 9
            break;                              // count: 1
    }
    return i;                                   // count: 1
}

static int sum_of_odd(int n)                    // calls: 1
{
    int sum = 0;
    while (n > 0) {                             // count: 8; loop: 1 entries, 7 trips
        n--;                                    // count: 7
        if (n % 2 == 0)                         // count: 7
            continue;                           // count: 4
        sum += n;                               // count: 3
    }
    return sum;                                 // count: 1
}

static int digits(int n)                        // calls: 2
{
    int found = 0;                              // count: 2
    do {
        found++;                                // count: 6
        n /= 10;                                // count: 6
    } while (n != 0);                           // count: 6
    return found;                               // count: 2
}

static int on_one_line(const char *text)        // calls: 1
{
    int length = 0, sum = 0;                                // count: 1
    while (text[length]) length++;                          // count: 6; loop: 1 entries, 5 trips
    for (int i = 0; i < length; i++) sum += text[i];        // count: 6; loop: 1 entries, 5 trips
    return sum;                                             // count: 1
}

int main(void)                                  // calls: 1
{
    int total = triangle(0);                    // count: 1; calls triangle: 1
    total += triangle(4) + triangle(6);         // count: 1; calls triangle: 2
    total += first_square_above(50);            // count: 1; calls first_square_above: 1
    total += sum_of_odd(7);                     // count: 1
    total += digits(0) + digits(12345);         // count: 1; calls digits: 2
    total += on_one_line("hello");              // count: 1
    printf("%d\n", total);                      // count: 1
    return 0;                                   // count: 1
}
