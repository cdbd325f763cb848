// Jump tables of every width, hoisted out of loops or not, and a loop that can be vectorised.
#include <stdio.h>

volatile int sink;

#define TEN(work) work work work work work work work work work work
#define CASES(work)                                                                                     \
    case 0: work sink = 3; break;   case 1: work sink += 5; break;  case 2: work sink ^= 7;             \
    case 3: work sink *= 9; break;  case 5: work sink -= 2; break;  case 6: work sink |= 4; break;      \
    case 7: work puts("7"); break;  case 8: work sink &= 6; break;  case 9: work sink <<= 1; break;     \
    case 10: work sink /= 3; break; case 11: work sink %= 5; break; case 12: work sink >>= 2; break;    \
    case 13: work sink = -sink; break; case 14: work sink = ~sink; break; case 15: work sink++; break;

void narrow(int n) { switch (n) { CASES() } }

void wide(long n) { switch (n - 40) { CASES(TEN(sink++;)) default: puts("other"); } }

void twice_in_a_loop(const unsigned char *text)
{
    for (; *text; text++) {
        switch (*text & 15) { CASES() }
        switch (text[1]) { CASES(sink--;) }
    }
}

void add_arrays(double *restrict a, const double *restrict b, int n)
{
    for (int i = 0; i < n; i++)
        a[i] += b[i];
}

double add_numbers(double a, double b) { return a + b; }

int main(int count, char **words)
{
    if (count > 9)
        __builtin_trap();
    twice_in_a_loop((unsigned char *)words[0]);
}
