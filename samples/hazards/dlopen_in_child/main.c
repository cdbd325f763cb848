// As in a database server, only the forked workers ever load the add-on.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int work(void)
{
    void *plugin = dlopen("libplugin.so", RTLD_NOW);        // count: 2, 2 in children
    int (*triangle)(int) = dlsym(plugin, "triangle");
    return triangle(10);                        // count: 2, 2 in children
}

int main(void)
{
    int total = 0, status;
    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            exit(work());
    while (wait(&status) > 0)
        total += WEXITSTATUS(status);           // count: 2
    printf("%d\n", total);
    return total != 110;
}
