// Exceptions unwind through profiled frames, run a destructor, and are caught and thrown again.
#include <cstdio>
#include <stdexcept>

static int released, noted;

struct Guard {
    ~Guard()
    {
        released++;                             // count: 9
    }
};

static int check(int n)                         // calls: 9
{
    if (n % 3 == 0)                             // count: 9
        throw std::range_error("a triple");     // count: 3
    return n;                                   // count: 6
}

static int guarded(int n)                       // calls: 9
{
    Guard guard;
    try {
        n = check(n);                           // count: 9
        n *= 2;                                 // count: 6
    } catch (...) {
        noted++;                                // count: 3
        throw;                                  // count: 3
    }
    return n;                                   // count: 6
}

int main()
{
    int total = 0;
    for (int n = 0; n < 9; n++) {               // count: 10
        try {
            total += guarded(n);                // count: 9
        } catch (const std::exception &error) {
            std::puts(error.what());            // count: 3
        }
    }
    std::printf("%d %d %d\n", total, noted, released);      // count: 1
    return total != 54 || noted != 3 || released != 9;
}
