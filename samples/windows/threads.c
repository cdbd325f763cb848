// Threads that begin, hit and end while others are being stepped over a breakpoint.
#include <windows.h>

static volatile LONG total;

static DWORD WINAPI work(void *unused)          // calls: 4
{
    for (int i = 0; i < 6; i++)                 // count: 28
        __sync_add_and_fetch(&total, 1);        // count: 24
    return 0;                                   // count: 4
}

int main(void)
{
    HANDLE threads[4];
    for (int i = 0; i < 4; i++)                 // count: 5
        threads[i] = CreateThread(NULL, 0, work, NULL, 0, NULL);    // count: 4
    WaitForMultipleObjects(4, threads, TRUE, INFINITE);             // count: 1
    return total != 24;                         // count: 1
}
