// Threads that start while another is being stepped over the first breakpoint that they will meet.
#include <windows.h>

#define THREADS 60

static DWORD WINAPI work(void *unused)
{
    return 0;
}

int main(void)
{
    HANDLE threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = CreateThread(NULL, 0, work, NULL, 0, NULL);
    return WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
}
