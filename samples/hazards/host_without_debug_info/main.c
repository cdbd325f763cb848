// A stripped host, like a packaged interpreter, loads a Fortran library that has debug info.
// flags: -g0 -s
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    void *plugin = dlopen("libplugin.so", RTLD_NOW);
    int (*triangle)(int) = dlsym(plugin, "triangle");
    int total = triangle(4) + triangle(10);
    printf("%d\n", total);
    return total != 65;
}
