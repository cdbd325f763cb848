int step(int value)                             // calls: 2
{
    return 2 * value;                           // count: 2
}
