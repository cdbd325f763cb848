// Does the odd thing that its first argument names. The second is a library with a function `step`.
// flags: -pthread
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **arguments;
static pthread_t first;

static void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    printf("%d\n", ((int (*)(int))dlsym(library, "step"))(1));
    dlclose(library);
}

static void *outlive(void *unused)
{
    pthread_join(first, NULL);
    use_library(arguments[2]);
    return NULL;
}

static void *start_again(void *unused)
{
    execl(arguments[0], arguments[0], "nothing", NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t second;
    arguments = argv;
    first = pthread_self();             // once a start
    if (strcmp(argv[1], "exec") == 0)
        start_again(NULL);
    if (strcmp(argv[1], "rmdir") == 0)
        return rmdir(getcwd(NULL, 0));
    if (strcmp(argv[1], "overwrite") == 0) {
        use_library(argv[2]);
        system(argv[3]);
        use_library(argv[2]);
    }
    if (strstr(argv[1], "thread")) {
        pthread_create(&second, NULL, strstr(argv[1], "exec") ? start_again : outlive, NULL);
        if (strstr(argv[1], "exec"))
            pthread_join(second, NULL);
        pthread_exit(NULL);
    }
}
