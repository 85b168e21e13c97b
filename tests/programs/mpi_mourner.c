/* mpi_mourner SIZE: ranks 1 and 2 die, and each of the others asks MPICH until it knows of both. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MPICH 4.0's header lacks it. */
int MPIX_Comm_get_failed(MPI_Comm comm, MPI_Group *failed);

int main(int argc, char **argv)
{
    int rank;
    int size;
    int places[3] = {MPI_UNDEFINED};
    MPI_Group world;
    MPI_Group failed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 2 || size != atoi(argv[1]))
        return 99;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 || rank == 2)
        raise(SIGKILL);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (; places[0] == MPI_UNDEFINED || places[1] == MPI_UNDEFINED; usleep(10000)) {
        MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
        MPI_Group_translate_ranks(world, 3, (int[]){1, 2, rank}, failed, places);
    }
    printf("rank %d is %s\n", rank, places[2] == MPI_UNDEFINED ? "left" : "taken for dead");
    fflush(stdout);
    /* MPI_Finalize would wait for the dead. */
    _exit(0);
}
