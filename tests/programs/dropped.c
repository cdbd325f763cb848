// Statements that begin on only some of the ways into their code, beside breakpoints that are dropped.
static int hot, sum;

int main(void)
{
    for (int i = 0; i < 20; i++) {                      // count: 21
        switch (i % 2) {                                // count: 20
        case 0:
            if ((i & 4) && i % 3) {                     // count: 10
                hot++;                                  // count: 2
            }
            break;                                      // count: 10
        default:
            sum++;                                      // count: 10
        }
    }
    for (int i = 0; i < 3; i++)                         // count: 4
        if (i == 0 || hot)                              // count: 3
            sum++;                                      // count: 3
    if (sum < 0)                                        // count: 1
        sum = 0;                                        // count: 0
    for (int i = 0; i < 20; i++) sum += i;              // count: 21
    return 0;
}
