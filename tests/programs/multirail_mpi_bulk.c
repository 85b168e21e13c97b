/* An MPI job of two ranks that sends 32 MiB from rank 0 to rank 1, for a test of where it goes. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static char bytes[4 << 20];

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2)
        MPI_Abort(MPI_COMM_WORLD, 99);
    for (char turn = 1; turn <= 8; turn++) {
        if (rank == 0) {
            MPI_Send(memset(bytes, turn, sizeof bytes), sizeof bytes, MPI_CHAR, 1, 0,
                     MPI_COMM_WORLD);
            continue;
        }
        MPI_Recv(bytes, sizeof bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (bytes[0] != turn || memcmp(bytes, bytes + 1, sizeof bytes - 1) != 0)
            MPI_Abort(MPI_COMM_WORLD, 98);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        puts("all arrived");
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
