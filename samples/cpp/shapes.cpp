// Templates, macros, inlining, lambdas, virtual calls, destructors and exceptions.
#include <cstdio>
#include <stdexcept>
#include <vector>

#define CLAMP(x, high) do { if (x > high) x = high; } while (0)

namespace geometry {

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    explicit Square(int length) : side(length) {}
    int area() const override                   // calls: 3
    {
        return side * side;                     // count: 3
    }
};

// The instantiations of a template are one function.
template <typename T> T larger(T a, T b)        // calls: 5
{
    if (a > b)                                  // count: 5
        return a;                               // count: 2
    return b;                                   // count: 3
}

}  // namespace geometry

struct Guard {
    int &released;
    ~Guard()                                    // calls: 4
    {
        released++;                             // count: 4
    }
};

[[gnu::always_inline]] inline int twice(int x)
{
    return 2 * x;                               // count: 7
}

int checked(int n, int &released)               // calls: 4
{
    Guard guard{released};                      // count: 4
    if (n == 3)                                 // count: 4
        throw std::range_error("three");        // count: 1
    return twice(n);                            // count: 3
}

int main()
{
    int total = 0, released = 0;                // count: 1
    std::vector<geometry::Square> squares;      // count: 1
    for (int i = 1; i <= 3; i++)                // count: 4; loop: 1 entries, 3 trips
        squares.emplace_back(i);                // count: 3
    for (const geometry::Shape &each : squares) // count: 4; loop: 1 entries, 3 trips
        total += geometry::larger(each.area(), 4);  // count: 3; calls area: 3
    total += geometry::larger(2.5, 1.5);        // count: 1; calls geometry::larger: 1
    total += geometry::larger('a', 'b');        // count: 1
    auto add = [&total](int amount) {
        total += amount;                        // count: 3
    };
    for (int i = 0; i < 4; i++) {               // count: 5; loop: 1 entries, 4 trips
        try {
            add(checked(i, released));          // count: 4; calls checked: 4
        } catch (const std::exception &) {
            total--;                            // count: 1
        }
        total = twice(total);                   // count: 4
        CLAMP(total, 500);                      // count: 4
    }
    std::printf("%d %d\n", total, released);    // count: 1
}
