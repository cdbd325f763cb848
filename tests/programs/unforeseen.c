// Jumps to a label whose address no table shows, and has instructions that use flags across a jump.
#include <stdio.h>

static int through_asm(int skip)
{
    int sum = 0;                                // count: 4
    __asm__ volatile("lea 1f(%%rip), %%rax; add %0, %%rax; jmp *%%rax; 1: nop" :: "r"((long)skip) : "rax");
    sum += 5;                                   // count: 4
    return sum;                                 // count: 4
}

static int sign(long n)
{
    int result = 0;                             // count: 3
    __asm__("cmp $0, %1; je 2f; mov $1, %0; jg 2f; mov $-1, %0; 2:" : "+&r"(result) : "r"(n));
    return result;                              // count: 3
}

static int compare_late(long n)
{
    int result = 0;                             // count: 2
    __asm__("lea 1f(%%rip), %%rax; cmp $0, %1; jmp *%%rax; 1: setg %b0" : "+&q"(result) : "r"(n) : "rax");
    return result;                              // count: 2
}

int main(void)
{
    for (int i = 0; i < 4; i++)
        printf("%d\n", through_asm(i % 2));
    printf("%d %d %d\n", sign(-5), sign(0), sign(5));
    printf("%d %d\n", compare_late(-1), compare_late(1));
}
