#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, own = 0, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 100 * (rank + 1); i++)
        own++;                          // 100 times its rank, counted from 1
    MPI_Reduce(&own, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d\n", total);
    MPI_Finalize();
}
