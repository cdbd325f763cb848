int triangle(int n)
{
    int sum = 0;                                // count: 2, 2 in children
    for (int i = 1; i <= n; i++)                // count: 22, 22 in children
        sum += i;                               // count: 20, 20 in children
    return sum;                                 // count: 2, 2 in children
}
