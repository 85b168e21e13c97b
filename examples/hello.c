/* Each rank reports in, and rank 0 adds up who is there.
 *
 *     mpicc examples/hello.c -o hello && mpiexec.rollcall -n 4 ./hello
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank;
    int size;
    int length;
    int present;
    char host[MPI_MAX_PROCESSOR_NAME];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d is on %s\n", rank, size, host);
    MPI_Reduce(&(int){1}, &present, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks answered the roll call\n", present);
    MPI_Finalize();
    return 0;
}
