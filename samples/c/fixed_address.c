// A program that is not position independent, with a jump table of absolute addresses.
// flags: -fno-pie -no-pie
#include <stdio.h>

static int score(char letter)                   // calls: 9
{
    int points = letter;                        // count: 9
    switch (letter) {                           // count: 9
    case 'a': points += 1; break;               // count: 2
    case 'b': points *= 3; break;               // count: 1
    case 'c': points -= 7; break;               // count: 1
    case 'd': points /= 2; break;               // count: 1
    case 'e': points ^= 9; break;               // count: 1
    case 'f': points %= 5; break;               // count: 0
    default: points = 0;                        // count: 3
    }
    return points;                              // count: 9
}

int main(void)
{
    int total = 0;
    for (const char *p = "backspade"; *p; p++)  // count: 10; loop: 1 entries, 9 trips
        total += score(*p);                     // count: 9; calls score: 9
    printf("%d\n", total);                      // count: 1
    return 0;
}
