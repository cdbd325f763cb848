// Calls in tail position, which become jumps at -O2. Nothing is inlined, so the calls hold at every level.
// flags: -fno-inline -fno-ipa-vrp -fno-ipa-cp -fno-ipa-pure-const -fno-ipa-icf
// optimised: calls
#include <stdio.h>

int pong(int n, int sum);

int finish(int sum)                             // calls: 5
{
    return sum * 3;                             // count: 5
}

int ping(int n, int sum)                        // calls: 6
{
    if (n == 0)                                 // count: 6
        return finish(sum);                     // count: 1; calls finish: 1
    return pong(n - 1, sum + n);                // count: 5; calls pong: 5
}

int pong(int n, int sum)                        // calls: 5
{
    return ping(n - 1, sum ^ n);                // count: 5; calls ping: 5
}

int (*volatile last_step)(int) = finish;

int through_pointer(int n)                      // calls: 4
{
    return last_step(n + 1);                    // count: 4; calls finish: 4
}

int show(int n)                                 // calls: 1
{
    return printf("%d\n", n);                   // count: 1
}

int main(void)
{
    int sum = ping(10, 0);                      // count: 1; calls ping: 1
    for (int i = 0; i < 4; i++)                 // count: 5; loop: 1 entries, 4 trips
        sum += through_pointer(i);              // count: 4; calls through_pointer: 4
    show(sum);                                  // count: 1; calls show: 1
    return 0;
}
