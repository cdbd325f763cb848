// Reads to the end of a pipe, which comes only if nobody else holds it open.
#include <stdio.h>

int main(void)
{
    FILE *numbers = popen("seq 5", "r");        // count: 1
    int number, total = 0;
    while (fscanf(numbers, "%d", &number) == 1) // count: 6
        total += number;                        // count: 5
    int status = pclose(numbers);               // count: 1
    printf("%d %d\n", total, status);
    return total != 15 || status != 0;
}
