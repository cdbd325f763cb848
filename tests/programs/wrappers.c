// Functions so short that their return addresses have no room for a jump, with no free bytes near them.
#include <execinfo.h>
#include <stdio.h>

static void last(void);
#define WRAP(name, callee) static void name(void) { callee(); }
#define FOUR(name, callee) WRAP(name##1, callee) WRAP(name##2, name##1) WRAP(name##3, name##2) WRAP(name, name##3)
#define MANY(name, callee) FOUR(name##a, callee) FOUR(name##b, name##a) FOUR(name##c, name##b) FOUR(name, name##c)
MANY(inner, last)                   // count: 48
MANY(middle, inner)                 // count: 48
MANY(outer, middle)                 // count: 48

static void last(void)
{
    void *frames[100];
    printf("%d frames\n", backtrace(frames, 100));  // count: 3
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        outer();                    // count: 3
}
