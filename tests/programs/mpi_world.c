/* mpi_world SIZE [ACTION RANK VALUE]
 *
 * Checks that the world has SIZE ranks that can all talk, and prints where each stands. Then RANK
 * may do something wrong while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int attribute(int key)
{
    int *value;
    int found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    return found ? *value : -1;
}

static void describe(int rank, int size)
{
    MPI_Comm node;
    int local_rank;
    int local_size;
    int sum;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm_size(node, &local_size);
    MPI_Comm_free(&node);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sum != size * (size - 1) / 2)
        exit(98);
    printf("rank %d/%d local %d/%d app %d\n", rank, size, local_rank, local_size,
           attribute(MPI_APPNUM));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 2 || size != atoi(argv[1])) {
        fprintf(stderr, "the world has %d ranks\n", size);
        return 99;
    }
    describe(rank, size);
    MPI_Barrier(MPI_COMM_WORLD);

    const char *action = argc == 5 && rank == atoi(argv[3]) ? argv[2] : "";
    const int value = argc == 5 ? atoi(argv[4]) : 0;
    if (strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, value);
    if (strcmp(action, "misuse") == 0)
        MPI_Send(&value, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
    if (strcmp(action, "exit") == 0)
        exit(value);
    if (strcmp(action, "signal") == 0) {
        signal(value, SIG_DFL);
        raise(value);
    }
    if (strcmp(action, "hang") == 0)
        pause();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return strcmp(action, "late-exit") == 0 ? value : 0;
}
