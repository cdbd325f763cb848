// Two libraries are loaded and unloaded in turn, so each is likely to get the other's addresses.
#include <dlfcn.h>
#include <stdio.h>

static int step_with(const char *library, int value)
{
    void *plugin = dlopen(library, RTLD_NOW);   // count: 5
    int (*step)(int) = dlsym(plugin, "step");
    value = step(value);                        // count: 5
    dlclose(plugin);                            // count: 5
    return value;
}

int main(void)
{
    int value = 0;
    for (int i = 0; i < 5; i++)
        value = step_with(i % 2 ? "libdoubler.so" : "libadder.so", value);
    printf("%d\n", value);
    return value != 70;
}
