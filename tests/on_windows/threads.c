// Four threads compute the same for some seconds. One wrong instruction would change the sum.
#include <stdio.h>
#include <windows.h>

enum { THREADS = 4 };

static DWORD WINAPI work(void *result)
{
    unsigned long long x = 1;                   // once a thread
    for (long i = 0; i < 300000000; i++)        // head
        x = x * 6364136223846793005 + i;        // hot
    *(unsigned long long *)result = x;
    return 0;
}

int main(void)
{
    HANDLE threads[THREADS];
    unsigned long long results[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = CreateThread(NULL, 0, work, &results[i], 0, NULL);
    WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
    printf("%llu\n", results[0] + results[1] + results[2] + results[3]);
}
