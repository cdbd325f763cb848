// Loads add-ons in C, Fortran and Pascal while it runs, and the first of them twice.
#include <stdio.h>
#include <windows.h>

static int use(const char *name, int n)         // calls: 4
{
    HMODULE add_on = LoadLibraryA(name);        // count: 4
    int (*work)(int) = (int (*)(int))GetProcAddress(add_on, "work");
    int result = work(n);                       // count: 4
    FreeLibrary(add_on);
    return result;                              // count: 4
}

int main(void)
{
    int total = use("squares.dll", 3) + use("cubes.dll", 2) + use("halves.dll", 9) + use("squares.dll", 2);
    printf("%d\n", total);
    return total != 14 + 9 + 4 + 5;
}
