#!/usr/bin/env bats
# In a job of a real Slurm, MPI libraries reach us whoever starts the daemons.
# shellcheck disable=SC2016,SC2154

load batch
load slurm

setup_file() {
    start_slurm
}

teardown_file() {
    stop_slurm
}

submit_script() {
    as-user sbatch --output /dev/null --nodelist 'n[1-2]' --nodes 2 --ntasks 2 script
}

@test "slurm: Open MPI 4 has one world under every agent, with a schizo of the user's too" {
    use_mpi openmpi4
    in_job 0 "mpiexec --agent local -n 2 $PROGRAM 2 &&
        mpiexec --agent ssh --mca schizo ^jsm $PROGRAM 2 &&
        OMPI_MCA_schizo=ompi,slurm mpiexec $PROGRAM 2"
    same "$(grep -c '^rank ./2' out)" 6
    same "$stderr" ""
}
