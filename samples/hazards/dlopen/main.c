// Loads a library whose constructor runs before dlopen returns.
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    void *plugin = dlopen("libplugin.so", RTLD_NOW);        // count: 1
    int (*square)(int) = dlsym(plugin, "square");
    int total = 0;
    for (int n = 0; n < 8; n++)
        total += square(n);                     // count: 8; calls square: 8
    printf("%d\n", total);
    return total != 140;
}
